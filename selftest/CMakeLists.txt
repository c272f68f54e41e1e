file(GLOB sources CONFIGURE_DEPENDS *.cc)
gputally_cuda_program(gputally-test ${sources})
# It works out the known answers, and checks each copy, while the GPU waits.
target_compile_options(gputally-test PRIVATE -O2)
