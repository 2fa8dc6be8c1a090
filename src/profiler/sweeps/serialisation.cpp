// Everything comes down to whole numbers of seven bits to a byte, and strings that start with their length.
#include "profiler/sweeps/serialisation.h"

#include <bit>
#include <complex>
#include <concepts>
#include <set>
#include <type_traits>
#include <utility>

#include "profiler/sweeps/journal.h"
#include "profiler/sweeps/messages.h"
#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

// One list serves both directions. It is a structured binding, so a field that it lacks is an error here.
#define STILETTO_FIELDS(Type, ...)             \
  template <class Archive>                     \
  void fields(Archive& archive, Type& whole) { \
    auto& [__VA_ARGS__] = whole;               \
    archive.each(__VA_ARGS__);                 \
  }

// NOLINTBEGIN(bugprone-macro-parentheses)
STILETTO_FIELDS(TensorChoice, type, layout, is_void, uncast_type)
STILETTO_FIELDS(Settings::Entry, argument, value, given)
STILETTO_FIELDS(KernelDescription, engine, tensor_cores, tile, cluster, warps, instruction, stages, split_k,
                split_k_slices, shared_bytes, predicted_microseconds, min_compute_capability, max_compute_capability)
STILETTO_FIELDS(Timing, median, fastest, slowest, launches, rounds)
STILETTO_FIELDS(ReferenceCheck, name, disposition)
STILETTO_FIELDS(Row, provider, kernel, description, disposition, note, verification, saved_to, repeat_command, timing,
                speedup, asked_as, references, saved_files)
STILETTO_FIELDS(TuningResult, row, variant, record, gain, mean_gain, device, key)
STILETTO_FIELDS(ProblemResult, operation, number, settings, device, bytes, flops, limit_seconds, rows, tuning,
                peak_flops_per_second, peak_bytes_per_second)
STILETTO_FIELDS(Seat, index, count, sharers)
STILETTO_FIELDS(Ready, device, gpu_uuid)
STILETTO_FIELDS(Casualty, contender, note, disposition)
STILETTO_FIELDS(Ticket, position, casualties, compiles_ahead, races)
STILETTO_FIELDS(Finding, result, obstacle, reason, warnings)
STILETTO_FIELDS(Fatal, status, message)
STILETTO_FIELDS(Hello, host, cores, program, identity)
STILETTO_FIELDS(Tally, any_ran, any_fault, any_impossible, skipped, unmatched, untimed, has_result, has_match, has_time)
STILETTO_FIELDS(JournalHead, program, identity, size, device, marks, outcome)
STILETTO_FIELDS(JournalEntry, position, tally, result)
// NOLINTEND(bugprone-macro-parentheses)
#undef STILETTO_FIELDS

template <class Archive, class First, class Second>
void fields(Archive& archive, std::pair<First, Second>& pair) {
  archive.each(pair.first, pair.second);
}

template <class Archive, class Element, std::size_t Count>
void fields(Archive& archive, std::array<Element, Count>& elements) {
  for (Element& element : elements) archive.each(element);
}

template <class Archive>
void fields(Archive& /*archive*/, std::monostate& /*nothing*/) {}

template <class Type>
concept Whole = std::integral<Type> || std::is_enum_v<Type>;

class MessageWriter {
 public:
  template <class... Values>
  void each(const Values&... values) {
    (put(values), ...);
  }

  std::string bytes;

 private:
  template <Whole Number>
  void put(const Number& number) {
    auto rest = static_cast<std::uint64_t>(number);
    for (; rest >= 0x80; rest >>= 7) bytes += static_cast<char>(rest | 0x80);
    bytes += static_cast<char>(rest);
  }
  void put(double number) { put(std::bit_cast<std::uint64_t>(number)); }
  void put(std::complex<double> number) { each(number.real(), number.imag()); }
  void put(std::string_view text) {
    put(text.size());
    bytes += text;
  }
  void put(const std::string& text) { put(std::string_view(text)); }
  void put(const Argument* argument) { put(argument->name()); }
  void put(const OperationKind* operation) { put(operation - all_operations().data()); }
  void put(const Settings& settings) { each(settings.entries(), settings.aliases()); }
  void put(const AppendMarks& marks) {
    put(std::vector<std::pair<std::string, std::int64_t>>(marks.begin(), marks.end()));
  }

  template <class Element>
  void put(const std::vector<Element>& elements) {
    put(elements.size());
    for (const Element& element : elements) put(element);
  }
  template <class Type>
  void put(const std::optional<Type>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  template <class... Types>
  void put(const std::variant<Types...>& value) {
    put(value.index());
    std::visit([this](const auto& held) { this->put(held); }, value);
  }
  template <class Type>
  void put(const Type& value) {
    fields(*this, const_cast<Type&>(value));  // Which only passes its fields back.
  }
};

class MessageReader {
 public:
  explicit MessageReader(std::string_view bytes) : rest_(bytes) {}

  template <class... Values>
  void each(Values&... values) {
    (get(values), ...);
  }

  void expect_end() const { require(rest_.empty()); }

 private:
  static void require(bool holds) {
    if (!holds) fail(Status::io_failed, "a message is damaged, or comes from another build of Stiletto");
  }

  template <class Type>
  Type next() {
    Type value{};
    get(value);
    return value;
  }
  std::size_t next_below(std::size_t limit) {
    const auto number = next<std::size_t>();
    require(number < limit);
    return number;
  }
  std::string_view next_bytes(std::size_t count) {
    require(count <= rest_.size());
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  template <Whole Number>
  void get(Number& number) {
    std::uint64_t bits = 0;
    for (unsigned shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
      require(shift < 64);
      byte = static_cast<unsigned char>(next_bytes(1).front());
      bits |= std::uint64_t{byte & 0x7f} << shift;
    }
    number = static_cast<Number>(bits);
  }
  void get(double& number) { number = std::bit_cast<double>(next<std::uint64_t>()); }
  void get(std::complex<double>& number) { number = {next<double>(), next<double>()}; }
  void get(std::string& text) { text = next_bytes(next<std::size_t>()); }
  // Views are of names and of the command line's words, so there are only so many of them to keep.
  void get(std::string_view& text) {
    static std::set<std::string> kept;
    text = *kept.insert(next<std::string>()).first;
  }
  void get(const Argument*& argument) {
    argument = find_argument(next_bytes(next<std::size_t>()));
    require(argument != nullptr);
  }
  void get(const OperationKind*& operation) { operation = &all_operations()[next_below(all_operations().size())]; }
  void get(Settings& settings) {
    settings = Settings(next<std::vector<Settings::Entry>>());
    for (const auto& [name, argument] : next<std::remove_cvref_t<decltype(settings.aliases())>>())
      settings.alias(name, argument);
  }
  void get(AppendMarks& marks) {
    for (const auto& mark : next<std::vector<std::pair<std::string, std::int64_t>>>()) marks.insert(mark);
  }

  template <class Element>
  void get(std::vector<Element>& elements) {
    elements.resize(next_below(rest_.size()));
    for (Element& element : elements) get(element);
  }
  template <class Type>
  void get(std::optional<Type>& value) {
    if (next<bool>()) get(value.emplace());
  }
  template <class... Types>
  void get(std::variant<Types...>& value) {
    const std::size_t wanted = next_below(sizeof...(Types));
    std::size_t index = 0;
    ((index++ == wanted ? get(value.template emplace<Types>()) : void()), ...);
  }
  template <class Type>
  void get(Type& value) {
    fields(*this, value);
  }

  std::string_view rest_;
};

}  // namespace

template <class Message>
std::string serialise(const Message& message) {
  MessageWriter writer;
  writer.each(message);
  return std::move(writer.bytes);
}

template <class Message>
Message deserialise(std::string_view bytes) {
  Message message;
  MessageReader reader(bytes);
  reader.each(message);
  reader.expect_end();
  return message;
}

template std::string serialise(const Request&);
template std::string serialise(const Reply&);
template std::string serialise(const Hello&);
template std::string serialise(const JournalHead&);
template std::string serialise(const JournalEntry&);
template Request deserialise(std::string_view);
template Reply deserialise(std::string_view);
template Hello deserialise(std::string_view);
template JournalHead deserialise(std::string_view);
template JournalEntry deserialise(std::string_view);

}  // namespace stiletto::profiler
