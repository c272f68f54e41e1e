# The fake libcuda.so.1, which programs find through LD_LIBRARY_PATH.
add_library(fake_cuda SHARED library.cc)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
target_include_directories(fake_cuda PRIVATE "${PROJECT_SOURCE_DIR}")
# As for the programs that load it.
target_compile_options(fake_cuda PRIVATE -O2 -fno-sanitize=all)
target_link_options(fake_cuda PRIVATE -fno-sanitize=all)
add_dependencies(test_programs fake_cuda)
