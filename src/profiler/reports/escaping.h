// Keeps a user's text from meaning anything to the program that shows it.
#pragma once

#include <string>
#include <string_view>

namespace stiletto::profiler {

// Valid UTF-8 on one line: each byte of a control character or of a faulty sequence is written as "\x1b" is.
std::string printable(std::string_view text);

// Each of these is printable too.
std::string csv_cell(std::string_view text);       // One cell, which a spreadsheet does not take for a formula.
std::string xml_text(std::string_view text);       // For an element or an attribute.
std::string script_string(std::string_view text);  // A JSON string that can stand inside HTML's <script>.

}  // namespace stiletto::profiler
