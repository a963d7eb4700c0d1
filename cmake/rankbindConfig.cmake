# find_package(rankbind): binds the ranks of a project's MPI tests.
# 'rankbind cmake-package DIR' installs this file; docs/cmake.md describes it.

cmake_policy(PUSH)
cmake_policy(VERSION 3.16...3.31)

get_filename_component(_rankbind_beside "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_rankbind_beside "${_rankbind_beside}/@EXECUTABLE@" ABSOLUTE)
if(EXISTS "${_rankbind_beside}")
  set(rankbind_EXECUTABLE "${_rankbind_beside}" CACHE FILEPATH "The rankbind program")
endif()
unset(_rankbind_beside)
find_program(rankbind_EXECUTABLE rankbind DOC "The rankbind program")
if(NOT rankbind_EXECUTABLE)
  set(rankbind_FOUND FALSE)
  set(rankbind_NOT_FOUND_MESSAGE "The rankbind program is not on PATH; set rankbind_EXECUTABLE.")
  cmake_policy(POP)
  return()
endif()

set(rankbind_GPU_SLOTS 1 CACHE STRING "How many ranks CTest may put on one GPU at a time")
option(rankbind_GENERATE_SPEC "Have CTest (3.28 or later) ask rankbind for the GPUs when the tests run" OFF)

if(NOT MPIEXEC_EXECUTABLE)
  find_package(MPI QUIET)
endif()

# The cache entry comes first, or a later find_package(MPI) would drop our value.
set(MPIEXEC_PREFLAGS "" CACHE STRING "These flags will be directly before the executable that is being run by mpiexec.")
if(NOT MPIEXEC_PREFLAGS MATCHES "(^|[/;])rankbind(;|$)" AND NOT rankbind_EXECUTABLE IN_LIST MPIEXEC_PREFLAGS)
  list(APPEND MPIEXEC_PREFLAGS "${rankbind_EXECUTABLE}")
endif()

function(_rankbind_ask_gpu_aware)
  execute_process(
    COMMAND "${rankbind_EXECUTABLE}" gpu-aware --
      ${MPI_C_COMPILER} ${MPI_CXX_COMPILER} ${MPI_Fortran_COMPILER} ${MPIEXEC_EXECUTABLE}
    OUTPUT_VARIABLE answer ERROR_QUIET)
  if(NOT answer MATCHES "^(yes|no|unknown)\n([^\n]*)")
    string(REGEX MATCH "(.*)\n(.*)" answer "unknown\nrankbind cannot run on this machine")
  endif()
  set(rankbind_MPI_GPU_AWARE "${CMAKE_MATCH_1}" PARENT_SCOPE)
  if(NOT rankbind_FIND_QUIETLY)
    message(STATUS "MPI takes GPU buffers: ${CMAKE_MATCH_1} (${CMAKE_MATCH_2})")
  endif()
endfunction()
_rankbind_ask_gpu_aware()

# rankbind_add_test(NAME name [RANKS n] [CORES_PER_RANK n] [GPUS_PER_RANK n]
#                   [OPTIONS option...] [WORKING_DIRECTORY dir] COMMAND program [arg...])
function(rankbind_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "NAME;RANKS;CORES_PER_RANK;GPUS_PER_RANK;WORKING_DIRECTORY" "OPTIONS;COMMAND")
  if(NOT DEFINED arg_NAME OR NOT DEFINED arg_COMMAND OR DEFINED arg_UNPARSED_ARGUMENTS OR DEFINED arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "rankbind_add_test needs NAME and COMMAND, and a value for each keyword; "
      "it did not understand '${arg_UNPARSED_ARGUMENTS}${arg_KEYWORDS_MISSING_VALUES}'")
  endif()
  if(NOT MPIEXEC_EXECUTABLE)
    message(FATAL_ERROR "rankbind_add_test needs MPIEXEC_EXECUTABLE; call find_package(MPI REQUIRED) first")
  endif()
  foreach(count RANKS CORES_PER_RANK GPUS_PER_RANK)
    if(DEFINED arg_${count} AND NOT "${count}=${arg_${count}}" MATCHES "=[1-9][0-9]*$|^GPUS_PER_RANK=0$")
      message(FATAL_ERROR "rankbind_add_test(${arg_NAME}): ${count} is '${arg_${count}}', not a count")
    endif()
  endforeach()
  if(NOT DEFINED arg_RANKS)
    set(arg_RANKS 1)
  endif()

  # --small takes these cores and one GPU as far as the node has them, so the
  # same tests pass on a laptop.
  set(options --small)
  set(processors ${arg_RANKS})
  if(DEFINED arg_CORES_PER_RANK)
    list(APPEND options --omp-threads ${arg_CORES_PER_RANK})
    math(EXPR processors "${arg_RANKS} * ${arg_CORES_PER_RANK}")
  endif()
  if(DEFINED arg_GPUS_PER_RANK AND NOT arg_GPUS_PER_RANK EQUAL 1)
    list(APPEND options --gpus-per-rank ${arg_GPUS_PER_RANK})
  endif()

  set(launch "${MPIEXEC_EXECUTABLE}" ${MPIEXEC_NUMPROC_FLAG} ${arg_RANKS} ${MPIEXEC_PREFLAGS})
  if(NOT MPIEXEC_PREFLAGS MATCHES "(^|[/;])rankbind(;|$)" AND NOT rankbind_EXECUTABLE IN_LIST MPIEXEC_PREFLAGS)
    list(APPEND launch "${rankbind_EXECUTABLE}")
  endif()
  # Splitting by pattern keeps a semicolon inside an argument.
  string(REGEX MATCH "^([^;]*);?(.*)$" program "${arg_COMMAND}")
  set(program "${CMAKE_MATCH_1}")
  set(arguments "${CMAKE_MATCH_2}")
  if(TARGET "${program}")
    set(program "$<TARGET_FILE:${program}>")
  endif()
  add_test(NAME "${arg_NAME}" COMMAND ${launch} ${options} ${arg_OPTIONS} -- "${program}" ${MPIEXEC_POSTFLAGS} ${arguments})
  set_tests_properties("${arg_NAME}" PROPERTIES PROCESSORS ${processors})
  if(DEFINED arg_WORKING_DIRECTORY)
    set_tests_properties("${arg_NAME}" PROPERTIES WORKING_DIRECTORY "${arg_WORKING_DIRECTORY}")
  endif()

  if(arg_GPUS_PER_RANK)
    # "gpus:2" would be two slots of one GPU.
    string(REPEAT ",gpus:1" ${arg_GPUS_PER_RANK} group)
    set_tests_properties("${arg_NAME}" PROPERTIES RESOURCE_GROUPS "${arg_RANKS}${group}")
    if(rankbind_GENERATE_SPEC)
      _rankbind_add_spec_test()
      set_property(TEST "${arg_NAME}" APPEND PROPERTY FIXTURES_REQUIRED rankbind_spec)
    endif()
  endif()
endfunction()

function(_rankbind_add_spec_test)
  get_property(added GLOBAL PROPERTY _rankbind_spec_test)
  if(added)
    return()
  endif()
  if(CMAKE_VERSION VERSION_LESS 3.28)
    message(FATAL_ERROR "rankbind_GENERATE_SPEC needs CMake 3.28; give ctest --resource-spec-file instead")
  endif()
  set_property(GLOBAL PROPERTY _rankbind_spec_test TRUE)
  set(spec "${CMAKE_BINARY_DIR}/rankbind-spec.json")
  add_test(NAME rankbind_spec COMMAND "${rankbind_EXECUTABLE}" ctest-spec --slots ${rankbind_GPU_SLOTS} --output "${spec}")
  set_tests_properties(rankbind_spec PROPERTIES GENERATED_RESOURCE_SPEC_FILE "${spec}" FIXTURES_SETUP rankbind_spec)
endfunction()

cmake_policy(POP)
