#pragma once

#include <map>
#include <mutex>

namespace stiletto {

// A value per key, each behind a lock of its own: slow work on one key holds up only the threads that want that key.
template <class Key, class Value>
class Registry {
 public:
  // Returns use(value). A new key's value starts out as Value{}.
  template <class Use>
  auto with(const Key& key, const Use& use) {
    Slot& slot = slot_of(key);
    const std::lock_guard lock(slot.mutex);
    return use(slot.value);
  }

 private:
  struct Slot {
    std::mutex mutex;
    Value value = {};
  };

  Slot& slot_of(const Key& key) {
    const std::lock_guard lock(mutex_);
    return slots_[key];
  }

  std::mutex mutex_;
  std::map<Key, Slot> slots_;
};

}  // namespace stiletto
