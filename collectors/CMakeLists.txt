gputally_box(model model host devices accounting scheduler)

gputally_box(sources sources host nvml cuda kernel_log owners allocations)
target_link_libraries(gputally_sources PUBLIC gputally_model gputally_base
                      PRIVATE ${CMAKE_DL_LIBS})

add_subdirectory(sources/cuda/probe)

gputally_box(metrics metrics)
target_link_libraries(gputally_metrics PUBLIC gputally_model PkgConfig::prometheus gputally_base)
