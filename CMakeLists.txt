cmake_minimum_required(VERSION 3.20)
project(peakline VERSION 0.1.0 LANGUAGES C)

option(PEAKLINE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(PEAKLINE_WERROR "Treat warnings as errors" OFF)
option(PEAKLINE_FUZZ "Build the libFuzzer targets; needs Clang" OFF)
option(PEAKLINE_TESTS "Build the unit tests" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)

include_directories(include src)
add_compile_definitions(_GNU_SOURCE PL_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes
                    -Wno-missing-field-initializers $<$<BOOL:${PEAKLINE_WERROR}>:-Werror>)

function(sources_of variable)
  list(TRANSFORM ARGN REPLACE "(.+)" "src/\\1/*.c")
  file(GLOB files CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${files} PARENT_SCOPE)
endfunction()

# The agent is a guest in other programs: it links the C library alone, and binds at load time so
# that no hook ever runs the loader. It rewrites its own GOT.
sources_of(agent_sources agent ring cpython)
add_library(peakline-agent MODULE ${agent_sources})
target_compile_options(peakline-agent PRIVATE -falign-functions=32 -fno-plt -fno-builtin-malloc -fno-builtin-calloc
                       -fasynchronous-unwind-tables -fno-delete-null-pointer-checks -U_FORTIFY_SOURCE)
target_link_options(peakline-agent PRIVATE -static-libgcc
                    LINKER:-z,now,-z,norelro,-z,defs,-z,nodelete,-Bsymbolic-functions
                    LINKER:--wrap=memcpy,--wrap=memmove,--wrap=syscall)

sources_of(core_sources base json ring cpython model capture symbols record read read/trace
           analyze render)
add_library(peakline-core STATIC ${core_sources})
foreach(name IN ITEMS dw elf iberty isal utf8proc xxhash zstd)
  find_library(${name}_library ${name})
  if(NOT ${name}_library)
    message(FATAL_ERROR "lib${name} is missing. On Debian and Ubuntu, `make packages` in a checkout "
                        "installs it; elsewhere, install BUILD_PACKAGES from the Makefile.")
  endif()
  target_link_libraries(peakline-core PUBLIC ${${name}_library})
endforeach()
find_package(Threads REQUIRED)
target_link_libraries(peakline-core PUBLIC m Threads::Threads)
# Sums of absurd figures in a damaged file may wrap, but must not be undefined.
target_compile_options(peakline-core PRIVATE -fwrapv)

if(PEAKLINE_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(peakline-core PUBLIC ${sanitizers})
  target_link_options(peakline-core PUBLIC ${sanitizers})
  # A sanitizer's runtime would replace the job's malloc. Traps need none.
  target_compile_options(peakline-agent PRIVATE -fsanitize=undefined -fsanitize-undefined-trap-on-error)
endif()

sources_of(cli_sources cli)
add_executable(peakline ${cli_sources})
target_link_libraries(peakline PRIVATE peakline-core)
add_dependencies(peakline peakline-agent)

# The program looks for its agent in ../lib.
install(TARGETS peakline RUNTIME DESTINATION bin)
install(TARGETS peakline-agent LIBRARY DESTINATION lib)

include(cmake/page.cmake)
include(cmake/library.cmake)
if(NOT SKBUILD AND NOT CMAKE_CROSSCOMPILING)
  include(cmake/manual.cmake)
endif()
if(SKBUILD OR (PEAKLINE_TESTS AND NOT CMAKE_CROSSCOMPILING))
  include(cmake/python.cmake)
endif()

if(PEAKLINE_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
endif()

if(PEAKLINE_FUZZ)
  target_compile_options(peakline-core PUBLIC -fsanitize=fuzzer-no-link)
  add_executable(fuzz tests/fuzz/fuzz.c)
  target_link_libraries(fuzz PRIVATE peakline-core -fsanitize=fuzzer)
endif()
