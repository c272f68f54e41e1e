gputally_test(sampler_test . gputally_sampler)
