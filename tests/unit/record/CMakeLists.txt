gputally_test(record_test . gputally_record)
