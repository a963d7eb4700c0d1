# cmake -S examples/cmake -B build/example && cmake --build build/example
# ctest --test-dir build/example -j 4
cmake_minimum_required(VERSION 3.16...3.31)
project(heat C)

find_package(MPI REQUIRED)
find_package(OpenMP REQUIRED)
find_package(rankbind REQUIRED)

add_executable(heat ../heat.c)
target_link_libraries(heat MPI::MPI_C OpenMP::OpenMP_C)
if(rankbind_MPI_GPU_AWARE STREQUAL "yes")
  target_compile_definitions(heat PRIVATE GPU_AWARE_MPI)
endif()

enable_testing()
rankbind_add_test(NAME serial GPUS_PER_RANK 0 COMMAND heat 200)
rankbind_add_test(NAME threads CORES_PER_RANK 2 GPUS_PER_RANK 1 COMMAND heat 200)
rankbind_add_test(NAME ranks RANKS 2 GPUS_PER_RANK 1 COMMAND heat 200)

# A test in FindMPI's usual form is bound too, through MPIEXEC_PREFLAGS.
add_test(NAME usual COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 ${MPIEXEC_PREFLAGS} $<TARGET_FILE:heat> 200)
