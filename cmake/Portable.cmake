# The toolchain of the releases: the compiler and libraries that scripts/setup.d/portable installs.

get_filename_component(portable "${CMAKE_CURRENT_LIST_DIR}/../build/deps/portable" ABSOLUTE)
cmake_host_system_information(RESULT processor QUERY OS_PLATFORM)
set(CMAKE_C_COMPILER "${portable}-compiler/bin/${processor}-conda-linux-gnu-gcc")
set(CMAKE_CXX_COMPILER "${portable}-compiler/bin/${processor}-conda-linux-gnu-g++")

# No package may come from the machine's own libraries.
set(CMAKE_PREFIX_PATH "${portable}-libraries")
set(CMAKE_FIND_ROOT_PATH "${portable}-libraries" "${portable}-compiler")
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(ENV{PKG_CONFIG_LIBDIR} "${portable}-libraries/lib/pkgconfig")
# The .pc files name /usr/local.
set(PKG_CONFIG_ARGN "--define-variable=prefix=${portable}-libraries")

# For the build tree only; Install.cmake drops it.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-Wl,-rpath,${portable}-libraries/lib")
