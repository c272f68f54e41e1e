gputally_cuda_program(gputally-cuda-probe main.cc)
