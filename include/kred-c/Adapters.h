/* The entry points for XLA, TensorFlow and Dask. They are private, like Private.h. */

#ifndef KRED_C_ADAPTERS_H
#define KRED_C_ADAPTERS_H

#include "kred-c/Private.h"

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)
/* NOLINTBEGIN(readability-identifier-naming) */

/* The XLA_FFI_Handler of the custom call `kred`, whose attribute `program` is a kernel's source. It
 * tells XLA that it was written for this version of the FFI. */
void *kred_private_get_xla_handler(int on_gpu, int major, int minor);

/* `library` is a handle from dlopen that reaches TensorFlow's symbols. Each of these acts once, and
 * gives an empty text or the reason why it failed. */
kred_private_text kred_private_register_tensorflow_op(void *library);
kred_private_text kred_private_register_with_tensorflow_xla(void *library);

/* For libraries that hold arrays in blocks. As JSON: a kernel for each op, which gives states that
 * can be merged, and their dataflow. python/kred/_native.pyi lists the fields. */
kred_private_code kred_private_split(const kred_private_kernel *kernel,
                                     const kred_private_poll *poll, kred_private_text *text);

/* NOLINTEND(readability-identifier-naming) */
#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif /* KRED_C_ADAPTERS_H */
