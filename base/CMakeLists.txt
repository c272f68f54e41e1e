gputally_box(base .)
target_link_libraries(gputally_base PUBLIC fmt::fmt Threads::Threads
                      PRIVATE spdlog::spdlog PkgConfig::deflate PkgConfig::utf8proc)
set_source_files_properties(version.cc PROPERTIES
                            COMPILE_DEFINITIONS GPUTALLY_VERSION="${PROJECT_VERSION}")
