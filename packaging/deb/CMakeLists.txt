# The component `debian`: what only the .deb holds.

# The variable SOURCE_DATE_EPOCH overrides the clock here.
string(TIMESTAMP date "%a, %d %b %Y %H:%M:%S +0000" UTC)
configure_file(changelog.in changelog @ONLY)
execute_process(COMMAND gzip -9nf changelog WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}"
                COMMAND_ERROR_IS_FATAL ANY)

install(FILES copyright "${CMAKE_CURRENT_BINARY_DIR}/changelog.gz" DESTINATION ${doc_dir}
        COMPONENT debian EXCLUDE_FROM_ALL)
