# One RPM serves RHEL 8, whose OpenSSL is 1.1, and later ones. So it bundles what the tarball does.

list(GET CPACK_INSTALL_CMAKE_PROJECTS 0 build)
set(CPACK_INSTALL_CMAKE_PROJECTS "${build}" gputally runtime / "${build}" gputally system-libraries /
    "${build}" gputally configuration /)

set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_COMPRESSION_TYPE xz)
set(CPACK_PACKAGE_RELOCATABLE OFF)
set(CPACK_RPM_PACKAGE_LICENSE Apache-2.0)
set(CPACK_RPM_PACKAGE_GROUP Applications/System)
set(CPACK_RPM_PACKAGE_VENDOR "${CPACK_PACKAGE_CONTACT}")
set(CPACK_RPM_PACKAGE_DESCRIPTION "${description}")
# Or it would offer its bundled libraries to other packages.
set(CPACK_RPM_PACKAGE_AUTOREQPROV no)
set(CPACK_RPM_PACKAGE_REQUIRES "glibc >= 2.28, systemd >= 239")
set(CPACK_RPM_PACKAGE_REQUIRES_POST systemd)
set(CPACK_RPM_SPEC_MORE_DEFINE "%define _build_id_links none\n%define __os_install_post %{nil}")

set(CPACK_RPM_USER_FILELIST "%config(noreplace) /etc/gputally/gputally.yaml")
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION /usr/lib/systemd /usr/lib/systemd/system
    /usr/lib/sysusers.d /usr/lib/tmpfiles.d /usr/share/bash-completion
    /usr/share/bash-completion/completions /usr/share/man /usr/share/man/man1)

set(CPACK_RPM_POST_INSTALL_SCRIPT_FILE "${CMAKE_CURRENT_LIST_DIR}/post")
set(CPACK_RPM_PRE_UNINSTALL_SCRIPT_FILE "${CMAKE_CURRENT_LIST_DIR}/preun")
set(CPACK_RPM_POST_UNINSTALL_SCRIPT_FILE "${CMAKE_CURRENT_LIST_DIR}/postun")
# Only a trigger can depend on the version that is replaced. CPack has no setting for one, but this
# text is the last before the spec's first section.
string(APPEND CPACK_RPM_SPEC_MORE_DEFINE
       "\n%triggerun -f \"${CMAKE_CURRENT_LIST_DIR}/triggerun\" -- gputally < 0.3.0\n")
