add_compile_definitions(KRED_VERSION="${PROJECT_VERSION}")

# The runtime knows nothing of MLIR or LLVM.
file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS Runtime/*.cpp)
add_library(kred_rt STATIC ${runtime_sources})

file(GLOB_RECURSE compiler_sources CONFIGURE_DEPENDS
     Compiler/*.cpp Conversion/*.cpp Dialect/*.cpp Formula/*.cpp)
add_library(kred_compiler STATIC ${compiler_sources})
add_dependencies(kred_compiler kred-headers)
target_compile_options(kred_compiler PRIVATE -fno-exceptions)
# It catches what a compilation throws when memory runs out.
set_source_files_properties(Compiler/Job.cpp PROPERTIES COMPILE_OPTIONS -fexceptions SKIP_PRECOMPILE_HEADERS ON)
target_precompile_headers(kred_compiler PRIVATE Precompiled.h)
# Without a timestamp in the precompiled header, ccache can serve what was built with it.
target_compile_options(kred_compiler PRIVATE "SHELL:-Xclang -fno-pch-timestamp")

kred_static_archives(archives
  MLIRAffineToStandard MLIRArithToLLVM MLIRBuiltinToLLVMIRTranslation MLIRControlFlowToLLVM
  MLIRConvertToLLVMPass MLIRFuncToLLVM MLIRLLVMToLLVMIRTranslation MLIRMathToLLVM MLIRMemRefToLLVM MLIRParser
  MLIRReconcileUnrealizedCasts MLIRSCFToControlFlow MLIRTransforms MLIRUBToLLVM MLIRVectorToLLVM
  MLIRGPUToLLVMIRTranslation MLIRGPUToNVVMTransforms MLIRNVVMToLLVMIRTranslation LLVMNVPTXCodeGen
  MLIROptLib LLVMFrontendOpenMP LLVMExecutionEngine LLVMLinker LLVMPasses LLVMX86AsmParser LLVMX86CodeGen)
target_link_libraries(kred_compiler PUBLIC kred_rt ${archives} -l:libz.a -l:libzstd.a ${CMAKE_DL_LIBS})

# Only the tools convert to and from linalg, which keeps that dialect out of libkred.so.
if(KRED_BUILD_TOOLS)
  file(GLOB_RECURSE interop_sources CONFIGURE_DEPENDS Interop/*.cpp)
  add_library(kred_interop STATIC ${interop_sources})
  add_dependencies(kred_interop kred-headers kred-interop-headers)
  target_precompile_headers(kred_interop PRIVATE Interop/Precompiled.h)
  target_compile_options(kred_interop PRIVATE -fno-exceptions "SHELL:-Xclang -fno-pch-timestamp")
  kred_static_archives(interop_archives
    MLIRArithTransforms MLIRBufferizationTransforms MLIRLinalgTransforms MLIRSCFTransforms MLIRTensorTransforms)
  target_link_libraries(kred_interop PUBLIC kred_compiler ${interop_archives})
endif()

file(GLOB adapter_sources CONFIGURE_DEPENDS Adapters/*.cpp)
add_library(kred_capi OBJECT CAPI/CAPI.cpp CAPI/Public.cpp ${adapter_sources})
target_link_libraries(kred_capi PUBLIC kred_compiler)
# The linker's build id tells the disk cache which compiler made an entry.
target_link_options(kred_capi INTERFACE -Wl,--build-id=sha1)

if(NOT KRED_SANITIZE)
  add_library(kred SHARED CAPI/NoDestructors.cpp)
  target_link_libraries(kred PRIVATE kred_capi)
  set(exports "${CMAKE_CURRENT_SOURCE_DIR}/CAPI/exports.map")
  target_link_options(kred PRIVATE "-Wl,--version-script=${exports}" -Wl,--icf=all -Wl,-z,defs
                                   -Wl,-z,nodelete -Wl,--wrap=__cxa_atexit -static-libstdc++ -static-libgcc)
  set_target_properties(kred PROPERTIES LINK_DEPENDS "${exports}")
  install(TARGETS kred LIBRARY DESTINATION kred COMPONENT python)
  install(FILES ../include/kred.h DESTINATION kred/include COMPONENT python)
endif()
