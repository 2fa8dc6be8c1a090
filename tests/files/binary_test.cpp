#include <gmock/gmock.h>

#include <random>
#include <thread>

#include "files/archive.h"
#include "files/elements.h"
#include "files/npy.h"
#include "numeric/scalar.h"
#include "numeric/types.h"
#include "runtime/files.h"
#include "stiletto/compare.h"
#include "stiletto/files.h"
#include "support/errors.h"
#include "support/scratch.h"
#include "support/tensors.h"

namespace stiletto {
namespace {

using namespace std::string_literals;
using enum DataType;
using testing::ElementsAre;
using testing::HasSubstr;

std::string little_endian(std::uint64_t value, int bytes) {
  return {reinterpret_cast<const char*>(&value), std::size_t(bytes)};
}

std::string npy_file(const std::string& header, const std::string& elements, char version = 1) {
  return "\x93NUMPY"s + version + '\0' + little_endian(header.size(), version == 1 ? 2 : 4) + header + elements;
}

std::string npy_header(const std::string& descriptor, const std::string& shape, const std::string& fortran = "False") {
  return "{'descr': '" + descriptor + "', 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n";
}

std::string safetensors_file(const std::string& header, const std::string& data) {
  return little_endian(header.size(), 8) + header + data;
}

Tensor random_codes(DataType type, const Extents& shape, Layout layout) {
  Tensor tensor(type, shape, layout);
  std::mt19937_64 random(1);
  const Format& format = format_of(type);
  const std::uint64_t mask = format.is_float() ? format.sign_bit() | format.nan_code() : low_bits(format.bits);
  for (std::int64_t index = 0; index < element_count(shape); ++index)
    store_scalar(tensor.view().data, index, {type, random() & mask, random() & mask});
  return tensor;
}

class Files : public testing::Test {
 protected:
  std::string path(const std::string& name) const { return folder.path() / name; }

  ScratchFolder folder;
};

TEST_F(Files, EveryTypeAndShapeSurvivesEachFormatThatHoldsIt) {
  for (const TypeRow& row : type_rows)
    for (const Extents& shape : {Extents{}, {7}, {3, 5}, {2, 8}, {2, 3, 3}, {0, 4}})
      for (const Layout layout : {Layout::row_major, Layout::column_major})
        for (const std::string name : {"x.npy", "x.safetensors", "x.csv", "x.tsv"}) {
          SCOPED_TRACE(std::string(row.name) + to_string(shape) + name);
          const Tensor tensor = random_codes(row.type, shape, layout);
          const bool is_text = name.ends_with("sv");
          if ((name == "x.npy" && is_complex(row.type) && !row.format.is_float()) ||
              (is_text && (shape.rank() > 2 || element_count(shape) == 0))) {
            EXPECT_TRUE(fails_with(Status::not_supported, {name}, [&] { write_tensor(path(name), tensor); }));
            continue;
          }
          write_tensor(path(name), tensor);
          const bool loses_type = is_text || (name == "x.npy" && (row.part_type == tf32 || row.type == ue4m3));
          const Tensor read =
              read_tensor(path(name), {loses_type ? std::optional(row.type) : std::nullopt, {.saturate = false}});
          const TensorView in_shape = is_text ? packed_view(read.view().data, row.type, shape) : read.view();
          const Comparison comparison =
              compare(in_shape, tensor, loses_type ? Tolerance::exact() : Tolerance::bitwise());
          ASSERT_TRUE(comparison.passed()) << to_string(comparison);
        }
}

TEST(Npy, ReadsEachVersionOrderAndEndianness) {
  for (const char version : {1, 2, 3})
    EXPECT_TRUE(
        holds(files::parse_npy(npy_file(npy_header(">i2", "(2L,)"), "\1\2\xff\xfe", version)), s16, {2}, {258, -2}));
  EXPECT_TRUE(holds(files::parse_npy(npy_file(npy_header(">c8", "()"), "\x3f\x80\0\0\xc0\0\0\0"s)), cf32, {}, {1, -2}));
  EXPECT_TRUE(holds(files::parse_npy(npy_file(npy_header("|b1", "(3,)"), "\2\0\1"s)), b1, {3}, {1, 0, 1}));
  EXPECT_TRUE(holds(files::parse_npy(npy_file(npy_header("|u1", "(2, 2, 2)", "True"), "\0\1\2\3\4\5\6\7"s)),
                    DataType::u8, {2, 2, 2}, {0, 4, 2, 6, 1, 5, 3, 7}));
}

TEST(Npy, NarrowTypesHaveTheNamesAndBytesOfMlDtypes) {
  std::string header = npy_header("float4_e2m1fn", "(2,)");
  header.insert(header.size() - 1, 118 - header.size(), ' ');
  EXPECT_EQ(files::format_npy(tensor_of(e2m1, {2}, {-1, 1})), npy_file(header, "\x0a\x02"));

  const std::string untyped = npy_file(npy_header("<V2", "(2,)"), "\x80\xbf\x80\x3f");
  EXPECT_TRUE(holds(files::parse_npy(untyped, bf16), bf16, {2}, {-1, 1}));
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"'<V2'", "--from"}, [&] { files::parse_npy(untyped); }));
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"f32 takes 4"}, [&] { files::parse_npy(untyped, f32); }));
}

TEST(Npy, RefusesWhatTheFileDoesNotHoldBeforeAllocating) {
  const std::pair<std::string, std::string_view> cases[] = {
      {npy_file(npy_header("<f4", "(1000000000, 1000000)"), "1234"), "4000000000000000 bytes, but 4 follow"},
      {npy_file(npy_header("<f4", "(4611686018427387904, 4)"), ""), "64 bits"},
      {npy_file(npy_header("<f4", "()"), "12345678"), "one array in each file"},
      {npy_file(npy_header("<f4", "(-1,)"), ""), "a size from 0"},
      {npy_file(npy_header("<f4", "(1, 1, 1, 1, 1, 1, 1)"), "1234"), "7 axes"},
      {npy_file(npy_header("<f4", std::string(60000, '(')), ""), "a size from 0"},
      {npy_file("{'descr': '<f4', 'shape': ()}", "1234"), "'fortran_order' 0 times"},
      {"\x93NUMPY\2\0\xff\xff\xff\xff"s, "at most 65535"},
      {"\x93NUMPY\1\0\xff\0{"s, "255 bytes, but only 1"},
      {"PK\3\4", "numpy.savez"},
      {"", "does not start"}};
  for (const auto& [file, phrase] : cases)
    EXPECT_TRUE(fails_with(Status::invalid_argument, {phrase}, [&file = file] { files::parse_npy(file); }));
  EXPECT_TRUE(
      fails_with(Status::not_supported, {"'|O'"}, [] { files::parse_npy(npy_file(npy_header("|O", "()"), "")); }));
}

TEST(Safetensors, WritesTheFormatsOwnLayoutWithAlignedTensors) {
  files::Archive archive;
  archive.write("a", tensor_of(b1, {3}, {1, 0, 1}));
  archive.write("b", tensor_of(bf16, {1, 1}, {1}));
  archive.write("c", tensor_of(e2m1, {2}, {-1, 1}));
  std::string header = R"({"a":{"data_offsets":[2,5],"dtype":"BOOL","shape":[3]},)"
                       R"("b":{"data_offsets":[0,2],"dtype":"BF16","shape":[1,1]},)"
                       R"("c":{"data_offsets":[5,6],"dtype":"F4","shape":[2]}})";
  header.resize(round_up(header.size(), 8), ' ');
  EXPECT_EQ(std::move(archive).format(), safetensors_file(header, "\x80\x3f\1\0\1\x2a"s));
}

TEST(Safetensors, RefusesWhatTheFileDoesNotHoldBeforeAllocating) {
  const auto with = [](const std::string& shape, const std::string& offsets, const std::string& more = "") {
    return safetensors_file(
        R"({"w":{"dtype":"F32","shape":)" + shape + R"(,"data_offsets":)" + offsets + "}" + more + "}", "1234");
  };
  const std::pair<std::string, std::string_view> cases[] = {
      {with("[1000000000000]", "[0,4000000000000]"), "4000000000000 bytes of tensors, but 4 follow"},
      {with("[1000000000000]", "[0,4]"), "4000000000000 bytes, but has 4"},
      {with("[4611686018427387904,4]", "[0,4]"), "64 bits"},
      {with("[-1]", "[0,4]"), "negative number at 'w/shape'"},
      {with("[1]", "[4,0]"), "from 4 to 0"},
      {with("[1]", "[0]"), "two data_offsets"},
      {with(std::string(1000000, '['), "[0,4]"), "a list at 'w/shape'"},
      {with("[1]", "[0,4]", R"(,"w":{})"), "'w' twice"},
      {with("[1]", "[0,4]", R"(,"x":{"dtype":"U8","shape":[2],"data_offsets":[2,4]})"), "before it ends at 4"},
      {with("[1]", "[0,4]", R"(,"__metadata__":{"stiletto.version":"1","stiletto.type.w":"s4"})"), "calls it s4"},
      {with("[1]", "[0,4]", R"(,"__metadata__":{"stiletto.version":"1","stiletto.block.w":"1x1"})"),
       "'w_scale' is missing"},
      {with("[1]", "[0,4]", ","), "not valid JSON"},
      {little_endian(1ULL << 63, 8), "at most 100000000"},
      {little_endian(99, 8) + "{}", "99 bytes, but only 2"},
      {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
      {"", "0 bytes"}};
  for (const auto& [file, phrase] : cases)
    EXPECT_TRUE(fails_with(Status::invalid_argument, {phrase}, [&file = file] { files::Archive({file}).read("w"); }));
  const std::string newer = with("[1]", "[0,4]", R"(,"__metadata__":{"stiletto.version":"2"})");
  EXPECT_TRUE(fails_with(Status::not_supported, {"stiletto.version is '2'"}, [&] { files::Archive({newer}).names(); }));
}

TEST_F(Files, OneTensorIsReadFromAFileLargerThanMemory) {
  const std::string head =
      safetensors_file(R"({"small":{"dtype":"I8","shape":[2],"data_offsets":[0,2]},)"
                       R"("huge":{"dtype":"U8","shape":[274877906944],"data_offsets":[2,274877906946]}})",
                       "\1\xff");
  write_file_atomically(path("x.safetensors"), head);
  std::filesystem::resize_file(path("x.safetensors"), head.size() + 274877906944);  // A hole, which takes no room.
  EXPECT_TRUE(holds(read_tensor(path("x.safetensors:small")), s8, {2}, {1, -1}));
}

TEST_F(Files, WritingOneTensorKeepsTheOthersAndTheMetadata) {
  const std::string file = path("a:b.SafeTensors");
  write_file_atomically(file, safetensors_file(R"({"__metadata__":{"format":"pt"},)"
                                               R"("odd":{"dtype":"F8_E4M3FNUZ","shape":[1],"data_offsets":[0,1]}})",
                                               "Z"));
  write_tensor(file + ":layer:0.\"w\"", tensor_of(s4, {1}, {-3}), {{"note", "a\nb"}});
  write_tensor(file + ":layer:0.\"w\"", tensor_of(f16, {1}, {2}));
  EXPECT_THAT(read_tensor_names(file), ElementsAre("layer:0.\"w\"", "odd"));
  EXPECT_EQ(read_metadata(file), (Metadata{{"format", "pt"}, {"note", "a\nb"}}));
  EXPECT_TRUE(holds(read_tensor(file + ":layer:0.\"w\""), f16, {1}, {2}));
  EXPECT_THAT(read_file(file), testing::AllOf(testing::EndsWith("Z"), testing::Not(HasSubstr("stiletto."))));

  EXPECT_TRUE(fails_with(Status::not_supported, {file, "FNUZ"}, [&] { read_tensor(file + ":odd"); }));
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"did you mean 'odd'"}, [&] { read_tensor(file + ":old"); }));
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"'odd'", "FILE:NAME"}, [&] { read_tensor(file); }));
}

TEST_F(Files, WritersOfOneFileLoseNoneOfEachOthersTensors) {
  constexpr int writer_count = 4, tensors_each = 16;
  const std::string file = path("all.safetensors");
  const Tensor tensor = random_codes(e4m3, {64, 256}, Layout::row_major);
  std::vector<std::jthread> writers;
  for (int writer = 0; writer < writer_count; ++writer)
    writers.emplace_back([&, writer] {
      for (int index = 0; index < tensors_each; ++index)
        write_tensor(file + ":" + std::to_string(writer * tensors_each + index), tensor);
    });
  writers.clear();
  EXPECT_EQ(read_tensor_names(file).size(), writer_count * tensors_each);
}

TEST_F(Files, EverySchemeComesBackAsItWasWritten) {
  const Tensor values = random_codes(e4m3, {2, 3, 37}, Layout::row_major);
  const Tensor finite = files::converted(files::converted(values, s16), f32);
  for (const char* name : {"e4m3", "s8", "u4", "s2", "mxfp8", "mxfp6", "mxfp4", "nvfp4"}) {
    const Quantized original = quantize(finite, parse_scheme(name));
    for (const Quantized& written : {original, original.transposed()}) {
      write_tensor(path("q.safetensors:w"), written);
      const Quantized read = read_quantized(path("q.safetensors"));
      EXPECT_EQ(read.block, written.block) << name;
      EXPECT_TRUE(compare(read.data, written.data, Tolerance::bitwise()).passed()) << name;
      EXPECT_TRUE(compare(read_tensor(path("q.safetensors")), written.dequantize()).passed()) << name;
    }
  }
  EXPECT_THAT(read_file(path("q.safetensors")), HasSubstr(R"("stiletto.version":"1")"));
}

TEST_F(Files, AnOperandThatCouldNotBeReadBackIsNotWritten) {
  const std::string file = path("q.safetensors");
  const Tensor codes = tensor_of(e4m3, {1, 2}, {1, 2}), scale = tensor_of(f32, {1, 1}, {3});
  write_tensor(file, OperandView(codes, scale, {1, 2}));
  for (const OperandView& bad :
       {OperandView(codes, scale, {1, 1}), OperandView(codes, scale, {-1, 2}), OperandView(scale, scale, {})})
    EXPECT_TRUE(fails_with(Status::invalid_argument, {"not written"}, [&] { write_tensor(file, bad); }));
  EXPECT_TRUE(holds(read_tensor(file), f32, {1, 2}, {3, 6}));
}

TEST_F(Files, ARefusedWriteLeavesTheOldFile) {
  const std::string file = path("x.safetensors");
  const Tensor plain = tensor_of(f32, {1, 2}, {1, 2});
  const Quantized quantized = quantize(plain, {});
  write_tensor(file + ":v", quantized);
  write_tensor(file + ":w_scale", plain);
  const std::string before = read_file(file);
  const auto refuses = [&](const std::string& location, const OperandView& tensor, std::string_view phrase) {
    return fails_with(Status::invalid_argument, {phrase}, [&] { write_tensor(location, tensor); });
  };
  EXPECT_TRUE(refuses(file + ":w", quantized, "'w_scale'"));
  EXPECT_TRUE(refuses(file + ":v_zero_point", plain, "the quantized 'v'"));
  EXPECT_TRUE(refuses(file + ":\xff", plain, "UTF-8"));
  EXPECT_TRUE(refuses(file + ":__metadata__", plain, "reserves"));
  EXPECT_TRUE(refuses(path("x.npy"), quantized, "no room for scales"));
  EXPECT_TRUE(refuses(path("x.pt"), plain, ".npy"));
  EXPECT_EQ(read_file(file), before);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

}  // namespace
}  // namespace stiletto
