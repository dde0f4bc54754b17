find_library(cmocka_library cmocka REQUIRED)

add_library(unit-support STATIC saved_job.c)
target_link_libraries(unit-support PUBLIC peakline-core ${cmocka_library})

# The parts of the agent that hook nothing, and so can run inside a test.
set(agent_parts environment.c sampler.c tracked.c)
list(TRANSFORM agent_parts PREPEND ${PROJECT_SOURCE_DIR}/src/agent/)
target_sources(unit-support PRIVATE ${agent_parts} $<TARGET_OBJECTS:peakline-track>)

file(GLOB test_files CONFIGURE_DEPENDS test_*.c)
foreach(file IN LISTS test_files)
  cmake_path(GET file STEM name)
  add_executable(${name} ${file})
  target_link_libraries(${name} PRIVATE unit-support)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endforeach()

# The tracker's threads once more, under ThreadSanitizer, which cannot be combined with the others
# or run under an emulator.
if(NOT PEAKLINE_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  file(GLOB guarded CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/track/*.c ${PROJECT_SOURCE_DIR}/src/model/*.c)
  add_executable(test_tracker_races test_tracker_threads.c ${guarded} ${PROJECT_SOURCE_DIR}/src/base/map.c)
  target_compile_options(test_tracker_races PRIVATE -fsanitize=thread -O1)
  target_link_libraries(test_tracker_races PRIVATE peakline-core ${cmocka_library} -fsanitize=thread)
  set_target_properties(test_tracker_races PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME test_tracker_races COMMAND test_tracker_races)
  set_tests_properties(test_tracker_races PROPERTIES TIMEOUT 300)
endif()
