gputally_box(model model host inventory health boards accounting scheduler)

gputally_box(sampler sampler owners)
target_link_libraries(gputally_sampler PUBLIC gputally_model gputally_base)

gputally_box(sources sources host nvml cuda kernel_log allocations)
target_link_libraries(gputally_sources PUBLIC gputally_sampler PRIVATE ${CMAKE_DL_LIBS})

add_subdirectory(sources/cuda/probe)

gputally_box(metrics metrics)
target_link_libraries(gputally_metrics PUBLIC gputally_model PkgConfig::prometheus gputally_base)
