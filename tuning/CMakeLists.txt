pkg_check_modules(eigen REQUIRED IMPORTED_TARGET GLOBAL eigen3>=3.4) # its CMake file accepts only one major version
add_layer(tuning monitor exporters PkgConfig::eigen)
