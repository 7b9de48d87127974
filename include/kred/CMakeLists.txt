set(generated "")
set(pages "")

# kred_tablegen(<list> <.td file> <output> <flag>...) adds the output to the list.
function(kred_tablegen list source output)
  set(path "${PROJECT_BINARY_DIR}/${output}")
  get_filename_component(folder "${path}" DIRECTORY)
  file(MAKE_DIRECTORY "${folder}")
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND "-I" OUTPUT_VARIABLE includes)
  add_custom_command(OUTPUT "${path}"
    COMMAND "${KRED_LLVM_PREFIX}/bin/mlir-tblgen" ${ARGN} ${includes} "-I${PROJECT_SOURCE_DIR}/include"
            "${CMAKE_CURRENT_SOURCE_DIR}/${source}" --write-if-changed -o "${path}" -d "${path}.d"
    DEPENDS "${source}" DEPFILE "${path}.d")
  set(${list} ${${list}} "${path}" PARENT_SCOPE)
endfunction()

set(ir Dialect/Kred/IR)
foreach(part "Dialect;dialect" "Enums;enum" "Attrs;attrdef" "Ops;op")
  list(GET part 0 name)
  list(GET part 1 generator)
  set(source ${ir}/KredBase.td)
  if(name STREQUAL "Ops")
    set(source ${ir}/KredOps.td)
  endif()
  kred_tablegen(generated ${source} include/kred/${ir}/Kred${name}.h.inc -gen-${generator}-decls)
  kred_tablegen(generated ${source} include/kred/${ir}/Kred${name}.cpp.inc -gen-${generator}-defs)
endforeach()
kred_tablegen(generated Dialect/Kred/Transforms/Passes.td
              include/kred/Dialect/Kred/Transforms/Passes.h.inc -gen-pass-decls -name Transforms)
kred_tablegen(generated Conversion/Passes.td
              include/kred/Conversion/Passes.h.inc -gen-pass-decls -name Conversion)
add_custom_target(kred-headers DEPENDS ${generated})

set(interop "")
foreach(name Lowering Raising)
  kred_tablegen(interop Interop/${name}.td include/kred/Interop/${name}.h.inc -gen-pass-decls -name ${name})
endforeach()
add_custom_target(kred-interop-headers DEPENDS ${interop})

kred_tablegen(pages ${ir}/KredOps.td docs/dialect.raw.md -gen-dialect-doc -dialect=kred)
kred_tablegen(pages AllPasses.td docs/passes.raw.md -gen-pass-doc)
add_custom_target(kred-docs
  COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${PROJECT_BINARY_DIR}/docs" -P "${PROJECT_SOURCE_DIR}/cmake/Pages.cmake"
  DEPENDS ${pages})
