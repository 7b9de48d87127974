cmake_minimum_required(VERSION 3.24)
project(density LANGUAGES C)

find_package(Kred REQUIRED)

add_executable(density density.c)
target_link_libraries(density PRIVATE Kred::kred)
