gputally_test(cuda_probe_test . gputally_sources)
add_dependencies(cuda_probe_test gputally-cuda-probe fake_cuda)
target_compile_definitions(cuda_probe_test PRIVATE PROBE="$<TARGET_FILE:gputally-cuda-probe>"
                           FAKE_CUDA="$<TARGET_FILE_DIR:fake_cuda>")
file(GLOB unpacked "${GPUTALLY_DEPS_DIR}/cuda-headers/targets/*/include")
find_path(cuda_include cuda.h HINTS ${unpacked} PATHS /usr/local/cuda/include NO_CACHE)
if(cuda_include)
  target_compile_definitions(cuda_probe_test PRIVATE GPUTALLY_CUDA_HEADER="${cuda_include}/cuda.h")
endif()
