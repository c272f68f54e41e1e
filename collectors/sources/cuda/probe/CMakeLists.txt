# FindCUDAToolkit wants nvcc and the shared cudart, and the probe needs neither.

if(CUDAToolkit_ROOT)
  get_filename_component(roots "${CUDAToolkit_ROOT}" ABSOLUTE BASE_DIR "${PROJECT_SOURCE_DIR}")
else()
  find_program(nvcc nvcc NO_CACHE)
  if(nvcc)
    file(REAL_PATH "${nvcc}" nvcc)
    get_filename_component(beside_nvcc "${nvcc}/../.." ABSOLUTE)
  endif()
  file(GLOB versioned /usr/local/cuda-*)
  list(SORT versioned COMPARE NATURAL ORDER DESCENDING)
  set(roots $ENV{CUDAToolkit_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH} ${beside_nvcc} /usr/local/cuda
      ${versioned} /opt/cuda /usr "${GPUTALLY_DEPS_DIR}/cuda12")
endif()

# The header and the library must come from one toolkit: cudaDeviceProp differs between versions.
foreach(root IN LISTS roots)
  unset(cudart_include)
  unset(cudart_library)
  set(places "${root}" "${root}/targets/${CMAKE_SYSTEM_PROCESSOR}-linux"
      "${root}/targets/sbsa-linux")
  find_path(cudart_include cuda_runtime_api.h PATHS ${places} PATH_SUFFIXES include
            NO_DEFAULT_PATH NO_CACHE)
  find_library(cudart_library cudart_static PATHS ${places}
               PATH_SUFFIXES lib64 lib "lib/${CMAKE_LIBRARY_ARCHITECTURE}" NO_DEFAULT_PATH NO_CACHE)
  if(cudart_include AND cudart_library)
    break()
  endif()
endforeach()

if(NOT cudart_include OR NOT cudart_library)
  if(CUDAToolkit_ROOT)
    message(FATAL_ERROR "CUDAToolkit_ROOT is ${CUDAToolkit_ROOT}, but cuda_runtime_api.h and "
                        "libcudart_static.a are not both there")
  endif()
  message(STATUS "No CUDA Toolkit found: gputally-cuda-probe is not built, so there will be no "
                 "CUDA properties. Set CUDAToolkit_ROOT, or run `scripts/setup cuda12`.")
  return()
endif()
message(STATUS "Building gputally-cuda-probe with ${cudart_library}")

add_executable(gputally-cuda-probe main.cc)
target_include_directories(gputally-cuda-probe SYSTEM PRIVATE "${cudart_include}")
target_link_libraries(gputally-cuda-probe PRIVATE "${cudart_library}" Threads::Threads
                      ${CMAKE_DL_LIBS} rt)
# The driver cannot map its address ranges beside a sanitizer's shadow memory.
target_compile_options(gputally-cuda-probe PRIVATE -fno-sanitize=all)
target_link_options(gputally-cuda-probe PRIVATE -fno-sanitize=all)
add_dependencies(programs gputally-cuda-probe)
