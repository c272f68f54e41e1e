# The probe's own source, linked with a stand-in for cudart. Needs no CUDA Toolkit.
add_executable(stand_in_probe "${PROJECT_SOURCE_DIR}/collectors/sources/cuda/probe/main.cc"
               stand_in/cudart.cc)
target_include_directories(stand_in_probe PRIVATE stand_in)
set_target_properties(stand_in_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

gputally_test(cuda_probe_test . gputally_sources)
add_dependencies(cuda_probe_test stand_in_probe)
target_compile_definitions(cuda_probe_test PRIVATE STAND_IN_PROBE="$<TARGET_FILE:stand_in_probe>")
if(TARGET gputally-cuda-probe)
  add_dependencies(cuda_probe_test gputally-cuda-probe)
  target_compile_definitions(cuda_probe_test PRIVATE REAL_PROBE="$<TARGET_FILE:gputally-cuda-probe>")
endif()
