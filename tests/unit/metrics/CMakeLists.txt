gputally_test(metrics_test . gputally_metrics gputally_sampler)
