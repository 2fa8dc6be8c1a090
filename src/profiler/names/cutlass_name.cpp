// CUTLASS has two grammars, which share their words:
//
//   cutlass_<class>_[<C>_]<core>[_<A>[_<B>]]_<tile>_<layouts of A, B>_align<n>
//   cutlass3x_sm<cc>_<class>_<core>_<A>_<B>_<sums>_<C>_<D>_<tile>_<cluster>_<stages>_<layouts of A, B, C>_align<n>...
//
// A pattern has only some of the words. Most mean the same wherever they stand; a type is placed by its neighbours.

#include "profiler/names/cutlass_name.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "profiler/names/name_words.h"
#include "profiler/text.h"

namespace stiletto::profiler {
namespace {

using enum CutlassName::Place;

struct Keyword {
  std::string_view word, argument, value;
};

constexpr Keyword keywords[] = {
    {"simt", "op_class", "simt"},
    {"tensorop", "op_class", "tensorop"},
    {"sptensorop", "op_class", "sptensorop"},
    {"bstensorop", "op_class", "tensorop"},
    {"bssptensorop", "op_class", "sptensorop"},
    {"planar", "gemm_kind", "planar_complex"},
    {"complex", "gemm_kind", "planar_complex"},
    {"array", "gemm_kind", "planar_complex_array"},
    {"fastaccum", "fast_accumulation", "true"},
    {"analytic", "iterator_algorithm", "analytic"},
    {"optimized", "iterator_algorithm", "optimized"},
    {"ls", "side_mode", "left"},
    {"rs", "side_mode", "right"},
    {"l", "fill_mode", "lower"},
    {"u", "fill_mode", "upper"},
    {"nu", "diag_type", "nonunit"},
    {"un", "diag_type", "unit"},
};

constexpr std::string_view detail_words =
    "wmma|cpasync|warpspecialized|unspecialized|pingpong|cooperative|1sm|2sm|epi|tma|nosmem|fp8|cvt|shfl|q|ultra|unity|"
    "stride|single|multiple|group|depthwise|fixed|dilation";
constexpr std::string_view numbered_detail_words = "sm|align|vs|filter";

constexpr std::pair<std::string_view, std::string_view> operations_by_verb[] = {{"gemm", "gemm"},
                                                                                {"spgemm", "spgemm"},
                                                                                {"fprop|dgrad|wgrad", "conv2d"},
                                                                                {"fprop3d|dgrad3d|wgrad3d", "conv3d"},
                                                                                {"syrk|herk", "rank_k"},
                                                                                {"syr2k|her2k", "rank_2k"},
                                                                                {"trmm", "trmm"},
                                                                                {"symm|hemm", "symm"}};

// The operands of the dense instructions before Hopper, where the type of the sums leaves a choice.
constexpr struct {
  std::string_view sums, instructions, types;
} instruction_types[] = {{"f32", "884|161616", "f16"}, {"f32", "1688", "f16,tf32"}, {"f32", "16816", "bf16,f16"},
                         {"f32", "16832", "e4m3"},     {"s32", "8832|16864", "s4"}, {"s32", "88128|168256", "b1"}};

class NameReader {
 public:
  explicit NameReader(std::string_view pattern) : words_(words_of_name(pattern)) {}

  std::optional<CutlassName> read() {
    for (at_ = 0; at_ < words_.size(); ++at_)
      if (!read_family() && !read_keyword() && !read_types() && !read_core() && !read_layouts() && !read_detail())
        return std::nullopt;
    if (words_.empty() || (has_tiling_ && !is_surely_cutlass_)) return std::nullopt;
    settle_operation();
    settle_older_types();
    settle_math();
    settle_weight_scales();
    return std::move(name_);
  }

 private:
  const NameWord& word() const { return words_[at_]; }

  // The next word, if it comes straight after this one.
  std::string_view next() const {
    return at_ + 1 < words_.size() && words_[at_ + 1].follows ? words_[at_ + 1].text : std::string_view();
  }

  bool follows(std::optional<std::size_t> place) const { return place && *place + 1 == at_ && word().follows; }

  bool read_family() {
    if (word().text == "cutlass") {
      is_older_ = !word().is_open_after;
    } else if (word().text == "cutlass3x") {
      is_newer_ = true;
    } else {
      return false;
    }
    return is_surely_cutlass_ = true;
  }

  bool read_keyword() {
    const std::string_view text = word().text;
    const bool extends_core = follows(core_end_);
    if (is_spelled(text, "few|fixed") && next() == "channels") {
      name_.arguments["iterator_algorithm"] = std::string(text) + "_channels";
      ++at_;
    } else if (is_spelled(text, "grouped|moe")) {
      name_.operation = "grouped_gemm";
    } else if (is_spelled(text, "scl|sclzr")) {
      weight_scales_ = text;
    } else if (is_spelled(text, "nhwc|ndhwc|nc32hw32|nc64hw64")) {
      image_layout_ = text;
    } else {
      const auto* keyword = std::ranges::find_if(keywords, [&](const Keyword& each) { return word().is(each.word); });
      if (keyword == std::end(keywords)) return false;
      name_.arguments[keyword->argument] = keyword->value;
      if (keyword->word.starts_with("bs")) scale_kind_ = "block_scaled";
      if (keyword->argument == "op_class") {
        class_at_ = at_;
        is_surely_cutlass_ = true;
      }
    }
    if (extends_core) core_end_ = at_;
    return true;
  }

  bool read_core() {
    const bool may_come = core_.verb.empty() && name_.layouts[a].empty() && !has_tiling_;
    const std::optional<CoreWord> part = may_come ? read_core_word(word()) : std::nullopt;
    if (!part) return false;
    if (core_.sums.empty()) {
      core_follows_class_ = follows(class_at_);
      is_verb_open_before_ = word().is_open_before && word().text == part->verb;
      is_simt_core_ = !part->sums.empty() && !part->verb.empty() && part->instruction.empty();
    }
    for (const auto field :
         {&CoreWord::sums, &CoreWord::instruction, &CoreWord::math, &CoreWord::rounded_to, &CoreWord::verb})
      if (!((*part).*field).empty()) core_.*field = (*part).*field;
    is_surely_cutlass_ |= !core_.sums.empty();
    is_verb_open_after_ = next().empty();
    core_end_ = at_;
    return true;
  }

  // All the types in a row.
  bool read_types() {
    const std::optional<TypeWord> first = read_type_word(word().text);
    // These start an instruction, as in "s64*gemm".
    if (!first || (is_spelled(word().text, "s16|s64") && word().is_open_after && core_.verb.empty())) return false;
    const bool follows_class = follows(class_at_), follows_core = follows(core_end_), skips = word().skips;
    std::vector<TypeWord> run = {*first};
    while (const std::optional<TypeWord> type = read_type_word(next())) {
      run.push_back(*type);
      ++at_;
    }

    const bool precedes_core = !next().empty() && read_core_word(words_[at_ + 1]);
    if (run.size() == 1 && !is_newer_ && core_.verb.empty() && (follows_class || precedes_core)) {
      name_.types[c] = first->type;
      return true;
    }
    const int start = place_of(run, follows_core, skips);
    next_place_ = start + static_cast<int>(run.size());
    if (start < 0 || next_place_ > d + 1) return false;
    is_newer_ |= next_place_ > sums;
    for (int place = start; place < next_place_; ++place) note_type(place, run[place - start]);
    return true;
  }

  int place_of(const std::vector<TypeWord>& run, bool follows_core, bool skips) const {
    const int size = static_cast<int>(run.size()), ending_with_d = d + 1 - size;
    if (follows_core || ending_with_d == 0) return a;
    if (const auto missing = std::ranges::find(run, "void", &TypeWord::type); missing != run.end())
      return c - static_cast<int>(missing - run.begin());
    const int start = next_place_ + (next_place_ > 0 && skips ? 1 : 0);
    const bool covers_sums = start <= sums && sums < start + size;
    if (covers_sums && !is_spelled(run[sums - start].type, "f16|f32|f64|s32|cf32|cf64")) return ending_with_d;
    const bool precedes_tile = is_shape_word(next()) && std::ranges::count(next(), 'x') == 2;
    return precedes_tile ? ending_with_d : start;
  }

  void note_type(int place, const TypeWord& type) {
    name_.types[place] = type.type;
    if (!type.image_layout.empty()) image_layout_ = type.image_layout;
    if (type.scale_type.empty()) return;
    if (place > b) {
      name_.details.emplace_back("the scales of D");
      return;
    }
    scale_kind_ = type.scale_type == "f32" ? "blockwise" : "block_scaled";
    if (type.scale_type != "f32") name_.arguments["scale_type"] = type.scale_type;
    if (!type.block_depth.empty()) name_.arguments["scale_vec_size_k"] = type.block_depth;
    if (!type.block_width.empty())
      name_.arguments[place == a ? "scale_vec_size_m" : "scale_vec_size_n"] = type.block_width;
  }

  bool read_layouts() {
    const std::vector<LayoutLetter> letters = read_layout_word(word().text);
    if (letters.empty() || !name_.layouts[a].empty()) return false;
    name_.layouts[a] = letters[0].layout;
    if (letters.size() > 1 || is_spelled(core_.verb, "syr2k|her2k|symm|hemm"))
      name_.layouts[b] = letters[letters.size() > 1 ? 1 : 0].layout;
    if (letters.size() > 2) {
      name_.layouts[c] = name_.layouts[d] = letters[2].layout;
    } else if (is_older_) {  // Their results are column-major, and interleaved like A.
      name_.layouts[c] = name_.layouts[d] = letters[0].layout.starts_with("nk") ? letters[0].layout : "n";
    }
    const bool of_a = letters[0].is_conjugated, of_b = letters.size() > 1 && letters[1].is_conjugated;
    if (of_a || of_b) name_.arguments["conjugate"] = !of_b ? "a" : of_a ? "both" : "b";
    return true;
  }

  bool read_detail() {
    const std::string_view text = word().text;
    const auto is_numbered = [&](std::string_view start) {
      std::string_view number = text.substr(std::min(start.size(), text.size()));
      if (start == "sm" && number.ends_with('a')) number.remove_suffix(1);
      return text.starts_with(start) && is_shape_word(number);
    };
    const bool is_stream_k = text == "stream" && next() == "k", is_tiling = is_shape_word(text) || text == "pingpong";
    if (!is_tiling && !is_stream_k && std::ranges::none_of(split(numbered_detail_words, '|'), is_numbered) &&
        std::ranges::none_of(split(detail_words, '|'), [&](std::string_view each) { return word().is(each); }))
      return false;
    has_tiling_ |= is_tiling || text == "depthwise";
    is_surely_cutlass_ |= !is_tiling && text != "depthwise";
    is_newer_ |= text.starts_with("sm");
    tile_follows_core_ |= is_shape_word(text) && follows(core_end_);
    if (follows(detail_at_)) {
      name_.details.back().append("_").append(text);
    } else {
      name_.details.emplace_back(text);
    }
    if (is_stream_k) name_.details.back().append("_").append(words_[++at_].text);
    detail_at_ = at_;
    return true;
  }

  bool has(std::string_view argument, std::string_view value) const {
    const auto found = name_.arguments.find(argument);
    return found != name_.arguments.end() && found->second == value;
  }

  void settle_operation() {
    std::string_view& operation = name_.operation;
    for (const auto& [verbs, of_verb] : operations_by_verb)
      if (operation.empty() && is_spelled(core_.verb, verbs)) operation = of_verb;
    if (!image_layout_.empty() && (operation.empty() || operation == "conv2d"))
      operation = image_layout_ == "ndhwc" ? "conv3d" : "conv2d";
    if (operation.empty() && name_.arguments.contains("iterator_algorithm")) operation = "conv2d";
    // From Hopper on, sparse kernels are listed under gemm.
    if (operation == "spgemm" && (is_newer_ || has("op_class", "sptensorop"))) {
      name_.other_operations.push_back(std::exchange(operation, "gemm"));
      name_.arguments["op_class"] = "sptensorop";
    }

    if (!scale_kind_.empty() && operation == "grouped_gemm") {
      name_.arguments["scales"] = scale_kind_;
    } else if (!scale_kind_.empty()) {
      operation = scale_kind_ == "blockwise" ? "blockwise_gemm" : "block_scaled_gemm";
    } else if (operation == "gemm") {
      if (is_verb_open_before_) name_.other_operations.emplace_back("spgemm");
      if (is_verb_open_after_)
        name_.other_operations.insert(name_.other_operations.end(),
                                      {"block_scaled_gemm", "blockwise_gemm", "grouped_gemm"});
    } else if (operation.starts_with("conv")) {
      settle_convolution();
    }
    if (is_spelled(core_.verb, "herk|her2k|hemm")) name_.arguments["blas_mode"] = "hermitian";
    if (is_spelled(core_.verb, "syrk|syr2k|symm")) name_.arguments["blas_mode"] = "symmetric";
    if (operation == "trmm" && name_.arguments.contains("conjugate")) name_.details.emplace_back("conjugation");
  }

  void settle_convolution() {
    if (!core_.verb.empty()) name_.arguments["conv_kind"] = core_.verb.substr(0, core_.verb.find('3'));
    if (name_.operation == "conv2d" && image_layout_.empty() && (is_verb_open_after_ || core_.verb.empty()))
      name_.other_operations.emplace_back("conv3d");
    name_.other_operations.emplace_back("eq_gemm");
    if (image_layout_.empty()) return;
    name_.layouts[a] = name_.layouts[d] = image_layout_;
    name_.layouts[b] = image_layout_ == "nc32hw32"   ? "c32rsk32"
                       : image_layout_ == "nc64hw64" ? "c64rsk64"
                                                     : image_layout_;
  }

  // The older names leave out each type that is that of the sums.
  void settle_older_types() {
    auto& types = name_.types;
    if (types[sums].empty()) types[sums] = core_.sums;
    if (is_newer_) return;
    if (types[c].empty() && core_follows_class_) types[c] = core_.sums;
    types[d] = types[c];
    const bool rounds_f32 = !core_.rounded_to.empty() && core_.sums == "f32";
    if (types[a].empty() && core_.sums != "s32" && (tile_follows_core_ || is_simt_core_ || rounds_f32))
      types[a] = core_.sums;
    if (types[a].empty() && types[c] != types[sums]) types[a] = types[c];
    for (const auto& row : instruction_types)
      if (types[a].empty() && core_.verb != "spgemm" && row.sums == core_.sums &&
          is_spelled(core_.instruction, row.instructions))
        types[a] = row.types;
    if (!name_.arguments.contains("gemm_kind")) return;
    // A planar kernel is named for the type of its parts.
    types[sums].clear();
    for (std::string& type : types)
      if (!type.empty()) type = fmt::format("c{}", split(type, ',').front());
  }

  void settle_math() {
    const std::string& type = name_.types[a].empty() ? name_.types[sums] : name_.types[a];
    const bool is_f32 = is_spelled(type, "f32|cf32"), is_settled = !name_.types[a].empty() || type == "cf32";
    if (core_.math == "fastaccum") name_.arguments["fast_accumulation"] = "true";
    if (core_.math == "xor") name_.arguments["math"] = "xor_count";
    if (core_.math == "gaussian") name_.arguments["math"] = "three_products";
    if (!core_.rounded_to.empty() && (is_f32 || type.empty())) {
      name_.arguments["math"] = "tf32";
      if (core_.rounded_to != "tf32") name_.details.push_back(fmt::format("rounding to {}", core_.rounded_to));
    } else if (is_f32 && is_settled && !is_newer_ && !core_.instruction.empty()) {
      name_.arguments["math"] = "three_tf32";  // Tensor cores, and yet no rounding.
    }
  }

  void settle_weight_scales() {
    if (weight_scales_.empty()) return;
    if (is_spelled(name_.types[b], "f16|bf16")) {
      name_.arguments["scales"] = "row_column";
      if (weight_scales_ == "sclzr") name_.details.emplace_back("the zero points of A");
      return;
    }
    name_.arguments["group_size"] = "128";
    if (weight_scales_ == "sclzr") name_.arguments["zero_points"] = "true";
  }

  std::vector<NameWord> words_;
  std::size_t at_ = 0;
  CutlassName name_;

  CoreWord core_;
  std::string_view scale_kind_, weight_scales_, image_layout_;
  std::optional<std::size_t> class_at_, core_end_, detail_at_;
  int next_place_ = a;
  bool is_older_ = false, is_newer_ = false, is_surely_cutlass_ = false, has_tiling_ = false;
  bool core_follows_class_ = false, tile_follows_core_ = false, is_simt_core_ = false;
  bool is_verb_open_before_ = false, is_verb_open_after_ = false;
};

}  // namespace

std::optional<CutlassName> read_cutlass_name(std::string_view pattern) { return NameReader(pattern).read(); }

}  // namespace stiletto::profiler
