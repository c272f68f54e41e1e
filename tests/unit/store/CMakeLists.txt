gputally_test(store_test . gputally_store PkgConfig::sqlite)
