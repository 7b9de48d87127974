configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

add_subdirectory(support/cuda)

# These need KRED_SANITIZE. Other builds declare them too, which gives clang-tidy their flags.
add_library(kred_sanitizer_options OBJECT EXCLUDE_FROM_ALL support/SanitizerOptions.cpp)

add_executable(kred-fuzz-formula EXCLUDE_FROM_ALL fuzz/FuzzFormula.cpp)
target_link_libraries(kred-fuzz-formula PRIVATE kred_compiler kred_sanitizer_options)
target_link_options(kred-fuzz-formula PRIVATE -fsanitize=fuzzer)

add_executable(kred-stress EXCLUDE_FROM_ALL stress/Stress.cpp)
target_link_libraries(kred-stress PRIVATE kred_capi kred_sanitizer_options)

# The C API's tests. The one that counts allocations replaces malloc, as the sanitizers do.
file(GLOB capi_tests CONFIGURE_DEPENDS capi/*.c)
list(FILTER capi_tests EXCLUDE REGEX "Allocations\\.c$")
add_executable(kred-capi-asan EXCLUDE_FROM_ALL ${capi_tests})
target_link_libraries(kred-capi-asan PRIVATE kred_capi kred_sanitizer_options)

# This one needs a build without KRED_SANITIZE. It has its own copy of all that threads share.
set(lib "${PROJECT_SOURCE_DIR}/lib")
file(GLOB_RECURSE shared_by_threads CONFIGURE_DEPENDS "${lib}/Runtime/*.cpp")
foreach(name CAPI/Public Compiler/Backend Compiler/Executable Compiler/Job Compiler/Kernel)
  list(APPEND shared_by_threads "${lib}/${name}.cpp")
endforeach()
add_executable(kred-capi-tsan EXCLUDE_FROM_ALL ${capi_tests} ${shared_by_threads})
set_target_properties(kred-capi-tsan PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_compile_definitions(kred-capi-tsan PRIVATE KRED_VERSION="${PROJECT_VERSION}")
target_compile_options(kred-capi-tsan PRIVATE -O1 -gline-tables-only -fsanitize=thread)
target_link_options(kred-capi-tsan PRIVATE -fsanitize=thread -Wl,--build-id=sha1)
target_link_libraries(kred-capi-tsan PRIVATE kred_compiler kred_sanitizer_options)
