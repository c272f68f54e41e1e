# Only for programs of their own: the model and the fake driver have types of the same name.
add_library(history_writer STATIC history_writer.cc)
target_include_directories(history_writer PUBLIC ..)
target_link_libraries(history_writer PUBLIC gputally_store)
