# cmake -S examples/cpp -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(matrix CXX)

find_package(rangemark 0.1 REQUIRED)

add_executable(matrix main.cpp)
target_link_libraries(matrix PRIVATE rangemark::header)

# Linked, it can record without `rangemark run` or RANGEMARK_LIBRARY.
add_executable(matrix_linked main.cpp)
target_link_libraries(matrix_linked PRIVATE rangemark::rangemark)
target_link_options(matrix_linked PRIVATE LINKER:--no-as-needed)
