# The build tree of one operation for one target. kernelmatrix copies this file beside the batches that it
# generates, with batches.cmake, which lists them, and the arguments in compile.args and assemble.args.
cmake_minimum_required(VERSION 3.25)
project(kernelmatrix LANGUAGES NONE)

# Compiles BATCH.hip into BATCH.co, and makes a target of each instance named after it.
# The last step's messages go to BATCH.log, so that parallel batches never mix theirs.
function(km_batch batch)
  set(stem "../${batch}")
  if(KM_VENDOR STREQUAL "nvidia")
    set(steps
        COMMAND "${KM_COMPILER}" --options-file ../compile.args -cubin --resource-usage ${stem}.hip
                -o ${stem}.co 2> ${stem}.log)
  else()
    # The three steps are apart because a plain -c asks for HIP's device link, which needs ROCm.
    set(steps
        COMMAND "${KM_COMPILER}" ${KM_COMPILER_VERB} @../compile.args -S ${stem}.hip -o ${stem}.s 2> ${stem}.log
        COMMAND "${KM_COMPILER}" ${KM_COMPILER_VERB} -target amdgcn-amd-amdhsa -mcpu=${KM_ARCH}
                @../assemble.args -c ${stem}.s -o ${stem}.o 2> ${stem}.log
        COMMAND "${KM_LINKER}" ${KM_LINKER_VERB} -shared ${stem}.o -o ${stem}.co 2> ${stem}.log)
  endif()
  add_custom_command(
    OUTPUT "${CMAKE_SOURCE_DIR}/${batch}.co"
    ${steps}
    DEPENDS ${batch}.hip compile.args assemble.args sources.sha256
    COMMENT "Compiled ${batch}"
    VERBATIM)
  add_custom_target(${batch} ALL DEPENDS "${CMAKE_SOURCE_DIR}/${batch}.co")
  foreach(instance IN LISTS ARGN)
    add_custom_target(${instance})
    add_dependencies(${instance} ${batch})
  endforeach()
endfunction()

include(batches.cmake)
