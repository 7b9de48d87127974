cmake_minimum_required(VERSION 3.24)
project(mode LANGUAGES C)

find_package(Kred REQUIRED)

add_custom_command(OUTPUT density.o density.h
  COMMAND Kred::compile "Exp(-g * SqDist(x, y))" "x=Vi(2)" "y=Vj(2)" "g=Pm(1)"
          --dtype float64 --vjp x --target avx512,avx2,portable -o density.o
  VERBATIM)

add_executable(mode mode.c density.o density.h)
target_include_directories(mode PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(mode PRIVATE Kred::Runtime)
