#include <cstdint>
#include <cstring>
#include <map>
#include <sstream>
#include <stdexcept>
#include <toml.hpp>

extern "C" {
#include "config/toml_read.h"
}

namespace {

#if TOML11_VERSION_MAJOR >= 4
using item = toml::ordered_value;
item parse(std::istream &in) {
  return toml::parse<toml::ordered_type_config>(in, "", toml::spec::v(1, 1, 0));
}
size_t line_of(const toml::syntax_error &error) {
  return error.errors().at(0).locations().at(0).first.first_line_number();
}
std::string spell(item scalar) {
  scalar.comments().clear();
  return toml::format(scalar);
}
#else
using item = toml::basic_value<toml::discard_comments, std::map>;
item parse(std::istream &in) {
  return toml::parse<toml::discard_comments, std::map>(in, "");
}
size_t line_of(const toml::syntax_error &error) {
  return error.location().line();
}
std::string spell(const item &scalar) {
  return toml::format(scalar, SIZE_MAX);
}
#endif

const value *convert(arena *memory, const item &from) {
  if (from.is_table()) {
    value *map = value_map(memory);
    for (const auto &member : from.as_table()) {
      if (member.first.find('\0') != std::string::npos) {
        throw std::invalid_argument("a key would be cut short");
      }
      const value *inner = convert(memory, member.second);
      value_append(memory, map, inner); /* value_set would search the keys, which the parser has done */
      map->items[map->count - 1].key = text_copy(memory, member.first.c_str());
    }
    return map;
  }
  if (from.is_array()) {
    value *list = value_list(memory);
    for (const auto &inner : from.as_array()) {
      value_append(memory, list, convert(memory, inner));
    }
    return list;
  }
  if (from.is_boolean()) {
    return value_boolean(memory, from.as_boolean());
  }
  if (from.is_string() && toml::get<std::string>(from).find('\0') == std::string::npos) {
    return value_string(memory, text_copy(memory, toml::get<std::string>(from).c_str()));
  }
  value *other = value_invalid(memory, text_copy(memory, spell(from).c_str()));
  other->literal = other->string;
  return other;
}

} // namespace

const value *toml_read(arena *memory, const char *text, size_t *line) try {
  std::istringstream in(text);
  return convert(memory, parse(in));
} catch (const toml::syntax_error &error) { /* its message would quote a secret */
  *line = line_of(error);
  return nullptr;
} catch (const std::exception &) {
  *line = 0;
  return nullptr;
}
