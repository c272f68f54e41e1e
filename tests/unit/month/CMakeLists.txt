gputally_test(month_test . gputally_store gputally_sources PkgConfig::sqlite)
