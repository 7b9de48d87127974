// Every pass, for the reference page.

include "kred/Dialect/Kred/Transforms/Passes.td"
include "kred/Conversion/Passes.td"
include "kred/Interop/Lowering.td"
include "kred/Interop/Raising.td"
