// The dialect and pass plugin for the stock mlir-opt.

#include "kred/Interop/Registration.h"
#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

extern "C" [[gnu::visibility("default")]] mlir::DialectPluginLibraryInfo
mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "kred", KRED_VERSION,
          [](mlir::DialectRegistry *registry) { kred::registerAllDialects(*registry); }};
}

extern "C" [[gnu::visibility("default")]] mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "kred", KRED_VERSION, kred::registerAllPasses};
}
