# SPDX-License-Identifier: MIT
cmake_minimum_required(VERSION 3.16)
project(load_gpt2 CXX)

find_package(lazytensor 0.1 REQUIRED)

add_executable(load-gpt2 load-gpt2.cc)
target_compile_features(load-gpt2 PRIVATE cxx_std_20)
target_link_libraries(load-gpt2 PRIVATE lazytensor::lazytensor)
