gputally_test(store_test . gputally_store gputally_sampler PkgConfig::sqlite)
