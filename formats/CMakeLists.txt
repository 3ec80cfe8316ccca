pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET GLOBAL sqlite3>=3.40)
add_layer(formats model nlohmann_json::nlohmann_json PkgConfig::sqlite)
