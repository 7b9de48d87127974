// RUN: kred-opt %s --convert-linalg-to-kred --verify-diagnostics -o /dev/null

// As a product of sizes, the last of these squares would have 2^40 factors.
func.func @squares_of_a_size(%x: tensor<?xf32>, %init: tensor<f32>) -> (tensor<f32>, index) {
  %c0 = arith.constant 0 : index
  %0 = tensor.dim %x, %c0 : tensor<?xf32>
  %1 = arith.muli %0, %0 : index
  %2 = arith.muli %1, %1 : index
  %3 = arith.muli %2, %2 : index
  %4 = arith.muli %3, %3 : index
  %5 = arith.muli %4, %4 : index
  %6 = arith.muli %5, %5 : index
  %7 = arith.muli %6, %6 : index
  %8 = arith.muli %7, %7 : index
  %9 = arith.muli %8, %8 : index
  %10 = arith.muli %9, %9 : index
  %11 = arith.muli %10, %10 : index
  %12 = arith.muli %11, %11 : index
  %13 = arith.muli %12, %12 : index
  %14 = arith.muli %13, %13 : index
  %15 = arith.muli %14, %14 : index
  %16 = arith.muli %15, %15 : index
  %17 = arith.muli %16, %16 : index
  %18 = arith.muli %17, %17 : index
  %19 = arith.muli %18, %18 : index
  %20 = arith.muli %19, %19 : index
  %21 = arith.muli %20, %20 : index
  %22 = arith.muli %21, %21 : index
  %23 = arith.muli %22, %22 : index
  %24 = arith.muli %23, %23 : index
  %25 = arith.muli %24, %24 : index
  %26 = arith.muli %25, %25 : index
  %27 = arith.muli %26, %26 : index
  %28 = arith.muli %27, %27 : index
  %29 = arith.muli %28, %28 : index
  %30 = arith.muli %29, %29 : index
  %31 = arith.muli %30, %30 : index
  %32 = arith.muli %31, %31 : index
  %33 = arith.muli %32, %32 : index
  %34 = arith.muli %33, %33 : index
  %35 = arith.muli %34, %34 : index
  %36 = arith.muli %35, %35 : index
  %37 = arith.muli %36, %36 : index
  %38 = arith.muli %37, %37 : index
  %39 = arith.muli %38, %38 : index
  %40 = arith.muli %39, %39 : index
  // expected-remark @below {{not raised: it keeps no axis}}
  %sum = linalg.reduce { arith.addf } ins(%x : tensor<?xf32>) outs(%init : tensor<f32>) dimensions = [0]
  return %sum, %40 : tensor<f32>, index
}
