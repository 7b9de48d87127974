find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m pybind11 --cmakedir
                OUTPUT_VARIABLE pybind11_hint OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(pybind11 CONFIG REQUIRED HINTS "${pybind11_hint}")

pybind11_add_module(_native NO_EXTRAS
                    Bridge.cpp Capsule.cpp DeviceArrays.cpp Exchange.cpp Module.cpp NumPy.cpp Run.cpp)
target_link_libraries(_native PRIVATE kred)
set_target_properties(_native PROPERTIES INSTALL_RPATH "$ORIGIN")
install(TARGETS _native LIBRARY DESTINATION kred COMPONENT python)
