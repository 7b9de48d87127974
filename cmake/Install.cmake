# The component "sdk" is for C, and "mlir" adds to it. KredConfig.cmake.in lists their targets.

include(CMakePackageConfigHelpers)
configure_package_config_file(cmake/KredConfig.cmake.in KredConfig.cmake INSTALL_DESTINATION lib/cmake/Kred)
write_basic_package_version_file(KredConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/KredConfig.cmake" "${PROJECT_BINARY_DIR}/KredConfigVersion.cmake"
        DESTINATION lib/cmake/Kred COMPONENT sdk)

install(TARGETS kred kred_rt DESTINATION lib COMPONENT sdk)
install(TARGETS kred-compile DESTINATION bin COMPONENT sdk)
install(FILES include/kred.h DESTINATION include COMPONENT sdk)

install(TARGETS kred_compiler kred_interop KredPlugin DESTINATION lib COMPONENT mlir)
install(TARGETS kred-opt DESTINATION bin COMPONENT mlir)
install(DIRECTORY include/ "${PROJECT_BINARY_DIR}/include/" DESTINATION include COMPONENT mlir
        FILES_MATCHING PATTERN *.h PATTERN *.h.inc PATTERN *.td PATTERN CMakeFiles EXCLUDE)
install(FILES LICENSE THIRD_PARTY_NOTICES DESTINATION share/doc/kred COMPONENT sdk)
