gputally_test(model_test . gputally_model ordeal)
