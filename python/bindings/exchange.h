#pragma once

#include <vector>

#include "array.h"
#include "module.h"
#include "stiletto/quantize.h"

namespace stiletto::python {

enum class Access {
  read,
  multiply,  // A read that may leave an array conjugated.
  write,
  fill,  // Of an array that was allocated for this call, which needs no checks.
};

// The dealings of one call with the framework that its arrays belong to. They must all live on one device.
class Exchange {
 public:
  // The memory stays valid for as long as this object does.
  Array array(nb::handle object, const Label& label, Access access);
  Array array_or_planar(nb::handle object, const Label& label, Access access);
  // The parts that are `given` are only read.
  ArrayOperand operand(nb::handle object, const Label& label, Access access,
                       QuantizeOptions::Given given = QuantizeOptions::Given::nothing);
  // The same into an empty one. It is large enough for a copy to show in the time of a warm call.
  void read_operand(nb::handle object, const Label& label, Access access, ArrayOperand& result,
                    QuantizeOptions::Given given = QuantizeOptions::Given::nothing);

  // Takes over the arrays of another call, whose work this one will run.
  void adopt(Exchange& other);

  // These follow from the first array.
  nb::handle framework() const { return framework_; }
  Device device() const { return device_; }
  bool computes() const { return computes_; }

  // A function that allocates an array on that device each time that it is called. Without strides it is row-major.
  nb::object allocator(DataType type, const Shape& shape, const std::optional<Shape>& strides) const;
  nb::object zeros_allocator(DataType type, const Shape& shape) const;
  nb::object workspace_allocator(std::size_t bytes) const;

  // Calls `work` with the caller's current stream, and without the GIL.
  template <class Work>
  void run(const Work& work) {
    try_run([&](Stream stream) {
      work(stream);
      return true;
    });
  }

  // The same for work that may decline, by returning false before it writes anything.
  template <class Work>
  bool try_run(const Work& work) {
    if (!computes_) return true;
    Stream stream = current_stream();
    {
      const nb::gil_scoped_release released;
      if (!work(stream)) return false;
      if (waits_) synchronize(device_, stream);
    }
    for (const auto& [function, argument] : after_writing_)
      argument.is_valid() ? function(nb::make_tuple(argument)) : function();
    return true;
  }

 private:
  bool try_exchange_api(nb::handle object, Access access, Array& array);
  void ask_adapter(nb::handle object, Access access, Array& array);
  void read_array(nb::handle object, const Label& label, Access access, Array& result);
  void read_array_or_planar(nb::handle object, const Label& label, Access access, Array& result);
  void read_unscaled(nb::handle object, const Label& label, Access access, ArrayOperand& result);
  void meet(nb::handle framework, const Array& array);
  Stream current_stream() const;

  nb::handle framework_;
  Device device_;
  Label first_label_;
  bool computes_ = true, waits_ = false;
  std::vector<nb::object> owners_;
  std::vector<std::pair<nb::handle, nb::handle>> after_writing_;
};

bool is_quantized(nb::handle object);
nb::object make_quantized(nb::handle data, nb::handle scales, nb::handle block);
nb::object make_planar(nb::handle real, nb::handle imaginary);

}  // namespace stiletto::python
