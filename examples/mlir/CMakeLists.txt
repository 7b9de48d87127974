cmake_minimum_required(VERSION 3.24)
project(gradient LANGUAGES C CXX)

find_package(Kred REQUIRED COMPONENTS MLIR)

add_executable(gradient Gradient.cpp)
target_link_libraries(gradient PRIVATE Kred::Interop)
