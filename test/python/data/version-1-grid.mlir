module attributes {kred.version = 1 : i64} {
  func.func @kernel(%arg0: tensor<?x?x1xf64> {kred.name = "array 1", kred.role = #kred.role<whole>}, %arg1: tensor<6x?x?x0xi64> {kred.name = "grid", kred.role = #kred.role<i>}) -> tensor<6x?x?x1xf64> {
    %0 = kred.reduce over(i = [6, ?, ?], j = [])
        whole(%array_1 = %arg0 : tensor<?x?x1xf64>)
        i(%grid = %arg1 : tensor<6x?x?x0xi64>)
        whole(%grid_0 = %arg1 : tensor<6x?x?x0xi64>)
        into [#kred.reducer<map>] -> tensor<6x?x?x1xf64> {
      %1 = kred.index <i> : tensor<3xi64>
      %2 = kred.extract %1[1] {kred.name = "t15"} : tensor<3xi64> -> tensor<1xi64>
      %cst = arith.constant dense<1> : tensor<1xi64>
      %3 = arith.subi %2, %cst {kred.name = "t9"} : tensor<1xi64>
      %4 = kred.index <i> : tensor<3xi64>
      %5 = kred.extract %4[2] {kred.name = "t17"} : tensor<3xi64> -> tensor<1xi64>
      %cst_1 = arith.constant dense<2> : tensor<1xi64>
      %6 = arith.addi %5, %cst_1 {kred.name = "t10"} : tensor<1xi64>
      %7 = kred.concat %3, %6 {kred.name = "t6"} : tensor<1xi64>, tensor<1xi64> -> tensor<2xi64>
      %8 = kred.gather %array_1[%7] {kred.name = "t3"} : tensor<?x?x1xf64>, tensor<2xi64> -> tensor<1xf64>
      %cst_2 = arith.constant dense<1> : tensor<1xi64>
      %9 = arith.subi %2, %cst_2 {kred.name = "t25"} : tensor<1xi64>
      %10 = kred.size %array_1 : tensor<?x?x1xf64> -> tensor<2xi64>
      %11 = kred.extract %10[0] : tensor<2xi64> -> tensor<1xi64>
      %12 = kred.confine  clamp %9, %11 {kred.name = "t19"} : tensor<1xi64>
      %cst_3 = arith.constant dense<2> : tensor<1xi64>
      %13 = arith.addi %5, %cst_3 {kred.name = "t26"} : tensor<1xi64>
      %14 = kred.size %array_1 : tensor<?x?x1xf64> -> tensor<2xi64>
      %15 = kred.extract %14[1] : tensor<2xi64> -> tensor<1xi64>
      %16 = kred.confine  clamp %13, %15 {kred.name = "t20"} : tensor<1xi64>
      %17 = kred.concat %12, %16 {kred.name = "t12"} : tensor<1xi64>, tensor<1xi64> -> tensor<2xi64>
      %18 = kred.gather %array_1[%17] {kred.name = "t7"} : tensor<?x?x1xf64>, tensor<2xi64> -> tensor<1xf64>
      %cst_4 = arith.constant dense<1> : tensor<1xi64>
      %19 = arith.subi %2, %cst_4 {kred.name = "t35"} : tensor<1xi64>
      %20 = kred.size %array_1 : tensor<?x?x1xf64> -> tensor<2xi64>
      %21 = kred.extract %20[0] : tensor<2xi64> -> tensor<1xi64>
      %22 = kred.confine  symmetric %19, %21 {kred.name = "t27"} : tensor<1xi64>
      %cst_5 = arith.constant dense<2> : tensor<1xi64>
      %23 = arith.addi %5, %cst_5 {kred.name = "t36"} : tensor<1xi64>
      %24 = kred.size %array_1 : tensor<?x?x1xf64> -> tensor<2xi64>
      %25 = kred.extract %24[1] : tensor<2xi64> -> tensor<1xi64>
      %26 = kred.confine  symmetric %23, %25 {kred.name = "t28"} : tensor<1xi64>
      %27 = kred.concat %22, %26 {kred.name = "t22"} : tensor<1xi64>, tensor<1xi64> -> tensor<2xi64>
      %28 = kred.gather %array_1[%27] {kred.name = "t13"} : tensor<?x?x1xf64>, tensor<2xi64> -> tensor<1xf64>
      %cst_6 = arith.constant dense<1> : tensor<1xi64>
      %29 = arith.subi %2, %cst_6 {kred.name = "t44"} : tensor<1xi64>
      %30 = kred.size %array_1 : tensor<?x?x1xf64> -> tensor<2xi64>
      %31 = kred.extract %30[0] : tensor<2xi64> -> tensor<1xi64>
      %32 = kred.confine  reflect %29, %31 {kred.name = "t37"} : tensor<1xi64>
      %cst_7 = arith.constant dense<2> : tensor<1xi64>
      %33 = arith.addi %5, %cst_7 {kred.name = "t45"} : tensor<1xi64>
      %34 = kred.size %array_1 : tensor<?x?x1xf64> -> tensor<2xi64>
      %35 = kred.extract %34[1] : tensor<2xi64> -> tensor<1xi64>
      %36 = kred.confine  reflect %33, %35 {kred.name = "t38"} : tensor<1xi64>
      %37 = kred.concat %32, %36 {kred.name = "t30"} : tensor<1xi64>, tensor<1xi64> -> tensor<2xi64>
      %38 = kred.gather %array_1[%37] {kred.name = "t23"} : tensor<?x?x1xf64>, tensor<2xi64> -> tensor<1xf64>
      %cst_8 = arith.constant dense<1> : tensor<1xi64>
      %39 = arith.subi %2, %cst_8 {kred.name = "t52"} : tensor<1xi64>
      %40 = kred.size %array_1 : tensor<?x?x1xf64> -> tensor<2xi64>
      %41 = kred.extract %40[0] : tensor<2xi64> -> tensor<1xi64>
      %42 = kred.confine  wrap %39, %41 {kred.name = "t46"} : tensor<1xi64>
      %cst_9 = arith.constant dense<2> : tensor<1xi64>
      %43 = arith.addi %5, %cst_9 {kred.name = "t53"} : tensor<1xi64>
      %44 = kred.size %array_1 : tensor<?x?x1xf64> -> tensor<2xi64>
      %45 = kred.extract %44[1] : tensor<2xi64> -> tensor<1xi64>
      %46 = kred.confine  wrap %43, %45 {kred.name = "t47"} : tensor<1xi64>
      %47 = kred.concat %42, %46 {kred.name = "t40"} : tensor<1xi64>, tensor<1xi64> -> tensor<2xi64>
      %48 = kred.gather %array_1[%47] {kred.name = "t31"} : tensor<?x?x1xf64>, tensor<2xi64> -> tensor<1xf64>
      %49 = arith.cmpi slt, %2, %5 : tensor<1xi64>
      %cst_10 = arith.constant dense<1.000000e+00> : tensor<1xf64>
      %cst_11 = arith.constant dense<0.000000e+00> : tensor<1xf64>
      %50 = arith.select %49, %cst_10, %cst_11 {kred.name = "t54"} : tensor<1xi1>, tensor<1xf64>
      %51 = arith.muli %2, %5 {kred.name = "t67"} : tensor<1xi64>
      %cst_12 = arith.constant dense<2> : tensor<1xi64>
      %52 = kred.confine  wrap %51, %cst_12 {kred.name = "t68"} : tensor<1xi64>
      %53 = arith.subi %51, %52 {kred.name = "t65"} : tensor<1xi64>
      %cst_13 = arith.constant dense<2> : tensor<1xi64>
      %54 = arith.divsi %53, %cst_13 {kred.name = "t62"} : tensor<1xi64>
      %cst_14 = arith.constant dense<7> : tensor<1xi64>
      %55 = arith.minsi %54, %cst_14 {kred.name = "t59"} : tensor<1xi64>
      %cst_15 = arith.constant dense<1> : tensor<1xi64>
      %56 = arith.maxsi %55, %cst_15 {kred.name = "t55"} : tensor<1xi64>
      %cst_16 = arith.constant dense<9.000000e+00> : tensor<1xf64>
      %57 = arith.mulf %18, %cst_16 {kred.name = "t61"} : tensor<1xf64>
      %58 = kred.floor_index %57 {kred.name = "t56"} : tensor<1xf64> -> tensor<1xi64>
      %59 = arith.select %49, %56, %58 {kred.name = "t48"} : tensor<1xi1>, tensor<1xi64>
      %60 = kred.size %grid_0 : tensor<6x?x?x0xi64> -> tensor<3xi64>
      %61 = kred.extract %60[2] {kred.name = "t49"} : tensor<3xi64> -> tensor<1xi64>
      %62 = arith.addi %59, %61 {kred.name = "t41"} : tensor<1xi64>
      %63 = arith.sitofp %62 {kred.name = "t32"} : tensor<1xi64> to tensor<1xf64>
      %64 = kred.index <i> : tensor<3xi64>
      %65 = kred.extract %64[0] : tensor<3xi64> -> tensor<1xi64>
      %cst_17 = arith.constant dense<4> : tensor<1xi64>
      %66 = arith.cmpi eq, %65, %cst_17 : tensor<1xi64>
      %cst_18 = arith.constant dense<1.000000e+00> : tensor<1xf64>
      %cst_19 = arith.constant dense<0.000000e+00> : tensor<1xf64>
      %67 = arith.select %66, %cst_18, %cst_19 : tensor<1xi1>, tensor<1xf64>
      %68 = arith.select %66, %48, %63 {kred.name = "t24"} : tensor<1xi1>, tensor<1xf64>
      %69 = kred.index <i> : tensor<3xi64>
      %70 = kred.extract %69[0] : tensor<3xi64> -> tensor<1xi64>
      %cst_20 = arith.constant dense<3> : tensor<1xi64>
      %71 = arith.cmpi eq, %70, %cst_20 : tensor<1xi64>
      %cst_21 = arith.constant dense<1.000000e+00> : tensor<1xf64>
      %cst_22 = arith.constant dense<0.000000e+00> : tensor<1xf64>
      %72 = arith.select %71, %cst_21, %cst_22 : tensor<1xi1>, tensor<1xf64>
      %73 = arith.select %71, %38, %68 {kred.name = "t14"} : tensor<1xi1>, tensor<1xf64>
      %74 = kred.index <i> : tensor<3xi64>
      %75 = kred.extract %74[0] : tensor<3xi64> -> tensor<1xi64>
      %cst_23 = arith.constant dense<2> : tensor<1xi64>
      %76 = arith.cmpi eq, %75, %cst_23 : tensor<1xi64>
      %cst_24 = arith.constant dense<1.000000e+00> : tensor<1xf64>
      %cst_25 = arith.constant dense<0.000000e+00> : tensor<1xf64>
      %77 = arith.select %76, %cst_24, %cst_25 : tensor<1xi1>, tensor<1xf64>
      %78 = arith.select %76, %28, %73 {kred.name = "t8"} : tensor<1xi1>, tensor<1xf64>
      %79 = kred.index <i> : tensor<3xi64>
      %80 = kred.extract %79[0] : tensor<3xi64> -> tensor<1xi64>
      %cst_26 = arith.constant dense<1> : tensor<1xi64>
      %81 = arith.cmpi eq, %80, %cst_26 : tensor<1xi64>
      %cst_27 = arith.constant dense<1.000000e+00> : tensor<1xf64>
      %cst_28 = arith.constant dense<0.000000e+00> : tensor<1xf64>
      %82 = arith.select %81, %cst_27, %cst_28 : tensor<1xi1>, tensor<1xf64>
      %83 = arith.select %81, %18, %78 {kred.name = "t4"} : tensor<1xi1>, tensor<1xf64>
      %84 = kred.index <i> : tensor<3xi64>
      %85 = kred.extract %84[0] : tensor<3xi64> -> tensor<1xi64>
      %cst_29 = arith.constant dense<0> : tensor<1xi64>
      %86 = arith.cmpi eq, %85, %cst_29 : tensor<1xi64>
      %cst_30 = arith.constant dense<1.000000e+00> : tensor<1xf64>
      %cst_31 = arith.constant dense<0.000000e+00> : tensor<1xf64>
      %87 = arith.select %86, %cst_30, %cst_31 : tensor<1xi1>, tensor<1xf64>
      %88 = arith.select %86, %8, %83 {kred.name = "t2"} : tensor<1xi1>, tensor<1xf64>
      kred.yield %88 : tensor<1xf64>
    }
    return %0 : tensor<6x?x?x1xf64>
  }
}
