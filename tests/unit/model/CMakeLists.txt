gputally_test(model_test . gputally_sampler ordeal)
