//! Makes `shift` on a large array, and `delete` on a large object, take constant time.
//!
//! When an item or a property is removed, Boa moves everything that follows it. A program that uses
//! an array as a queue, or an object as a dictionary, then takes quadratic time. So once a large
//! array or object has had many removals, it is made *hollow*. Its contents move to a Rust
//! collection, the store, where removal is cheap. The emptied object gets a proxy as its prototype,
//! whose traps serve reads and assignments from the store.
//!
//! Anything else, such as listing its keys, would find a hollow object empty. It must first be
//! *settled*, which moves its contents back. Hollowing is therefore off unless the rewrite, in
//! `program/workarounds/properties.rs`, finds that it can settle objects before every such use in
//! the program.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    rc::Rc,
};

use boa_engine::{
    Context, JsArgs, JsObject, JsResult, JsValue, js_string,
    object::builtins::JsProxy,
    property::{PropertyDescriptor, PropertyKey},
};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::worker::builtins::{
    array::items::{plain_array, with_items},
    objects::{
        Handled, add_fast_path, address, array, is_plain_property, length_of, own, own_value, put,
        put_permanent, record, state,
    },
};

/// When an array is hollowed.
const SHIFTS: Schedule = Schedule {
    first: 128,
    period: 128,
};
/// When an object is hollowed. Each of Boa's deletes looks up every later key, which is very slow
/// in an object that is too large for the processor's cache. So the first try comes early.
const DELETES: Schedule = Schedule {
    first: 2,
    period: 16,
};
/// An array with fewer items than this is never hollowed.
const MIN_ITEMS: u64 = 2048;
/// An object with fewer properties than this is never hollowed.
const MIN_PROPERTIES: usize = 64;
/// How many objects may be hollow at once. There are few, because each is kept alive.
const MAX_HOLLOW: usize = 8;
/// The counts of removals are forgotten once more than this many objects have one.
const MAX_COUNTED_OBJECTS: usize = 1024;
/// The inherited methods that work on a hollow object. Reading any other settles the object.
const METHODS_THAT_WORK_WHEN_HOLLOW: [&str; 5] = ["shift", "push", "pop", "at", "hasOwnProperty"];

/// The removals at which hollowing is considered.
struct Schedule {
    first: u32,
    /// How many removals lie between two tries. Hollowing and settling cost about as much as this
    /// many of Boa's own removals, so neither cost can dominate the other.
    period: u32,
}

/// The state of hollowing in one context.
#[derive(Default)]
struct Hollows {
    is_allowed: Cell<bool>,
    /// How many removals each object has had lately, by the object's address.
    removals: RefCell<FxHashMap<usize, u32>>,
    /// The objects that are hollow now, oldest first.
    active: RefCell<Vec<Hollow>>,
}

/// One hollow object and its contents.
struct Hollow {
    /// The object that the program holds.
    owner: JsObject,
    /// The target of the proxy, by which a trap finds this entry. It is an empty object that has
    /// the owner's real prototype.
    target: JsObject,
    store: Store,
}

/// The contents of a hollow array or object.
enum Store {
    Items(VecDeque<JsValue>),
    Properties {
        properties: FxHashMap<PropertyKey, StoredProperty>,
        /// The `order` for the next property that is added.
        next_order: u64,
    },
}

struct StoredProperty {
    /// Sorting by this number gives the order in which the properties were added.
    order: u64,
    value: JsValue,
}

/// Puts the fast path for `shift` in place. Nothing is hollowed until [`allow`] is called.
pub fn install(context: &mut Context) -> JsResult<()> {
    context.insert_data(Rc::new(Hollows::default()));
    let arrays = context.intrinsics().constructors().array().prototype();
    add_fast_path(&arrays, "shift", shift, context)
}

/// Turns hollowing on, and makes the built-ins that examine objects settle them first.
///
/// This must be called before the program starts, since the program may save any built-in for
/// later.
pub fn allow(context: &mut Context) -> JsResult<()> {
    state::<Hollows>(context).is_allowed.set(true);
    let class = context.intrinsics().constructors().object().clone();
    wrap_static_functions(&class.constructor(), context)?;
    wrap_static_functions(&context.intrinsics().objects().reflect(), context)?;
    let prototype = class.prototype();
    add_fast_path(&prototype, "hasOwnProperty", has_own_property, context)?;
    add_fast_path(
        &prototype,
        "propertyIsEnumerable",
        settle_arguments,
        context,
    )
}

/// Makes the functions of `namespace`, which is `Object` or `Reflect`, safe for hollow arguments.
fn wrap_static_functions(namespace: &JsObject, context: &Context) -> JsResult<()> {
    let keys = namespace.borrow().shape().keys();
    for key in keys {
        if !own_value(namespace, &key).is_some_and(|value| value.is_callable()) {
            continue;
        }
        match key.to_string().as_str() {
            // These do not examine the own properties of their arguments.
            "apply" | "construct" | "is" => {}
            "hasOwn" => add_fast_path(namespace, "hasOwn", object_has_own, context)?,
            name => add_fast_path(namespace, name, settle_arguments, context)?,
        }
    }
    Ok(())
}

/// Settles every hollow object, and turns hollowing off.
///
/// This is called before `eval` or the like runs code that the rewrite did not see when it examined
/// the program.
pub fn forbid(context: &mut Context) {
    let hollows = state::<Hollows>(context);
    hollows.is_allowed.set(false);
    for hollow in hollows.active.take() {
        hollow.settle(context);
    }
}

/// Moves the contents of `object` back into it, if it is hollow.
pub fn settle(object: &JsObject, context: &mut Context) {
    let hollows = state::<Hollows>(context);
    let is_wanted = |hollow: &Hollow| hollow.owner == *object;
    let index = hollows.active.borrow().iter().position(is_wanted);
    if let Some(index) = index {
        let hollow = hollows.active.borrow_mut().remove(index);
        hollow.settle(context);
    }
}

/// Settles the arguments and `this`, and leaves the call itself to Boa.
fn settle_arguments(this: &JsValue, args: &[JsValue], context: &mut Context) -> Handled {
    for object in args.iter().chain([this]).filter_map(JsValue::as_object) {
        settle(&object, context);
    }
    Ok(None)
}

/// Lets `serve` carry out an operation on the store of the hollow object that `is_wanted` picks.
///
/// Returns `None` if there is no such object, or if `serve` declines by returning `None`. In the
/// second case the object is settled, so either way the caller can go on to use an ordinary object.
fn serve_or_settle<T>(
    is_wanted: impl Fn(&Hollow) -> bool,
    context: &mut Context,
    serve: impl FnOnce(&mut Hollow) -> Option<T>,
) -> Option<T> {
    let hollows = state::<Hollows>(context);
    let mut active = hollows.active.borrow_mut();
    let index = active.iter().position(is_wanted)?;
    if active[index].sync_with_length()
        && let Some(answer) = serve(&mut active[index])
    {
        return Some(answer);
    }
    let hollow = active.remove(index);
    drop(active);
    hollow.settle(context);
    None
}

impl Hollow {
    /// Returns the owner's `length` property, or 0 if it has none.
    fn own_length(&self) -> usize {
        own_value(&self.owner, &js_string!("length").into())
            .and_then(|length| length.as_number())
            .unwrap_or_default() as usize
    }

    /// Drops any stored items past the array's `length`, and returns whether the two now agree.
    ///
    /// A hollow array keeps `length` as its own property, so a generic method such as `pop` changes
    /// it without any trap being called. If it has grown, the array has holes, which the store
    /// cannot represent.
    fn sync_with_length(&mut self) -> bool {
        let length = self.own_length();
        let Store::Items(items) = &mut self.store else {
            return true;
        };
        items.truncate(length);
        items.len() == length
    }

    /// Builds an ordinary array or object from the store, and swaps its contents into the owner.
    fn settle(mut self, context: &mut Context) {
        self.sync_with_length();
        let length = self.own_length();
        let rebuilt = match self.store {
            Store::Items(items) => {
                let rebuilt = array(items, context);
                set_length(&rebuilt, length);
                rebuilt
            }
            Store::Properties { properties, .. } => {
                let mut properties: Vec<_> = properties.into_iter().collect();
                properties.sort_unstable_by_key(|(_, property)| property.order);
                let rebuilt = record(context);
                if self.target.prototype().is_none() {
                    rebuilt.set_prototype(None);
                }
                for (key, property) in properties {
                    put(&rebuilt, key, property.value);
                }
                rebuilt
            }
        };
        std::mem::swap(&mut *self.owner.borrow_mut(), &mut *rebuilt.borrow_mut());
    }

    /// Looks for `key` along the owner's real chain of prototypes.
    fn inherited(&self, key: &PropertyKey) -> Option<PropertyDescriptor> {
        std::iter::successors(self.target.prototype(), JsObject::prototype)
            .find_map(|prototype| own(&prototype, key))
    }

    /// Looks for `key` in the store.
    fn stored(&self, key: &PropertyKey) -> Option<JsValue> {
        match (&self.store, key) {
            (Store::Items(items), PropertyKey::Index(index)) => {
                items.get(index.get() as usize).cloned()
            }
            (Store::Items(_), _) => None,
            (Store::Properties { properties, .. }, _) => {
                properties.get(key).map(|property| property.value.clone())
            }
        }
    }

    /// Reads `owner[key]`. Returns `None` if the result is an inherited getter, or an inherited
    /// value that may not work on a hollow object.
    fn get(&self, key: &PropertyKey) -> Option<JsValue> {
        if let Some(value) = self.stored(key) {
            return Some(value);
        }
        let Some(inherited) = self.inherited(key) else {
            return Some(JsValue::undefined());
        };
        let PropertyKey::String(name) = key else {
            return None;
        };
        if !METHODS_THAT_WORK_WHEN_HOLLOW
            .iter()
            .any(|method| name == method)
        {
            return None;
        }
        inherited.value().cloned()
    }

    /// Assigns `owner[key]`. Returns `None` if the store cannot take the assignment, because it
    /// would add to an array, or because an inherited property may have a say in it.
    fn set(&mut self, key: &PropertyKey, value: &JsValue) -> Option<()> {
        if self.inherited(key).is_some() {
            return None;
        }
        match (&mut self.store, key) {
            (Store::Items(items), PropertyKey::Index(index)) => {
                *items.get_mut(index.get() as usize)? = value.clone();
            }
            (Store::Items(_), _) => return None,
            (
                Store::Properties {
                    properties,
                    next_order,
                },
                _,
            ) => {
                // A property that exists already keeps its place in the order.
                let property = properties.entry(key.clone()).or_insert(StoredProperty {
                    order: *next_order,
                    value: JsValue::undefined(),
                });
                property.value = value.clone();
                *next_order += 1;
            }
        }
        Some(())
    }
}

/// Sets an array's `length` without adding or removing any items.
fn set_length(array: &JsObject, length: usize) {
    put_permanent(array, js_string!("length"), length);
}

/// Counts a removal from `object`, and returns whether it is time to consider hollowing it.
fn count_removal(object: &JsObject, schedule: &Schedule, context: &Context) -> bool {
    let hollows = state::<Hollows>(context);
    let mut removals = hollows.removals.borrow_mut();
    if removals.len() > MAX_COUNTED_OBJECTS {
        removals.clear();
    }
    let count = removals.entry(address(object)).or_default();
    *count = *count % schedule.period + 1;
    *count == schedule.first && hollows.is_allowed.get()
}

/// Makes `owner` hollow, by swapping its contents with those of `empty`, a new array or object.
/// `store` must already hold a copy of the contents.
fn hollow_out(
    owner: &JsObject,
    empty: &JsObject,
    store: Store,
    context: &mut Context,
) -> JsResult<()> {
    let target = record(context);
    target.set_prototype(owner.prototype());
    let proxy = JsProxy::builder(target.clone())
        .get(get_trap)
        .set(set_trap)
        .has(has_trap)
        .build(context)?;
    empty.set_prototype(Some(proxy.into()));
    std::mem::swap(&mut *owner.borrow_mut(), &mut *empty.borrow_mut());

    let hollows = state::<Hollows>(context);
    hollows.active.borrow_mut().push(Hollow {
        owner: owner.clone(),
        target,
        store,
    });
    if hollows.active.borrow().len() > MAX_HOLLOW {
        let oldest = hollows.active.borrow_mut().remove(0);
        oldest.settle(context);
    }
    Ok(())
}

/// The fast path for `shift`. It hollows a large array that is shifted often, and serves an array
/// that is hollow.
fn shift(this: &JsValue, _: &[JsValue], context: &mut Context) -> Handled {
    // A hollow array does not count as plain, because its prototype is the proxy.
    if let Some(queue) = plain_array(this, context) {
        let length = length_of(&queue, context)?;
        let should_hollow = length >= MIN_ITEMS
            && count_removal(&queue, &SHIFTS, context)
            && queue.is_extensible(context)?;
        if !should_hollow {
            return Ok(None);
        }
        let Some(items) = with_items(&queue, context, |items| items.collect())? else {
            return Ok(None);
        };
        let empty = array([], context);
        set_length(&empty, length as usize);
        hollow_out(&queue, &empty, Store::Items(items), context)?;
    }
    Ok(change_items(this, context, VecDeque::pop_front))
}

/// Implements `push` for a hollow array. Returns `None` if `this` is anything else.
pub fn push(this: &JsValue, args: &[JsValue], context: &mut Context) -> Option<JsValue> {
    change_items(this, context, |items| {
        items.extend(args.iter().cloned());
        Some(items.len().into())
    })
}

/// If `this` is a hollow array, applies `change` to its stored items and updates its `length`.
fn change_items(
    this: &JsValue,
    context: &mut Context,
    change: impl FnOnce(&mut VecDeque<JsValue>) -> Option<JsValue>,
) -> Option<JsValue> {
    let queue = this.as_object()?;
    let is_wanted = |hollow: &Hollow| hollow.owner == queue;
    serve_or_settle(is_wanted, context, |hollow| {
        let Store::Items(items) = &mut hollow.store else {
            return None;
        };
        let answer = change(items);
        set_length(&queue, items.len());
        answer
    })
}

/// Deletes a property from a hollow object, after hollowing `object` if it is large and has had
/// many deletes. Returns false if the object is not hollow, so that the caller must do the delete.
pub fn delete(object: &JsObject, key: &PropertyKey, context: &mut Context) -> JsResult<bool> {
    if object.is_ordinary()
        && !matches!(key, PropertyKey::Index(_))
        && own(object, key).is_some()
        && count_removal(object, &DELETES, context)
        && let Some(store) = copy_dictionary(object, context)?
    {
        hollow_out(object, &record(context), store, context)?;
    }
    let is_wanted = |hollow: &Hollow| hollow.owner == *object;
    let served = serve_or_settle(is_wanted, context, |hollow| {
        let Store::Properties { properties, .. } = &mut hollow.store else {
            return None;
        };
        properties.remove(key);
        Some(())
    });
    Ok(served.is_some())
}

/// Copies the properties of `object` into a store, if it is a large dictionary.
///
/// A dictionary is what assignments to `{}` or `Object.create(null)` can make. Anything else, such
/// as a getter or a read-only property, would be lost in the store.
fn copy_dictionary(object: &JsObject, context: &mut Context) -> JsResult<Option<Store>> {
    let objects = context.intrinsics().constructors().object().prototype();
    let has_other_prototype = object
        .prototype()
        .is_some_and(|prototype| prototype != objects);
    if has_other_prototype || !object.is_extensible(context)? {
        return Ok(None);
    }
    let keys = object.own_property_keys(context)?;
    if keys.len() < MIN_PROPERTIES {
        return Ok(None);
    }
    let mut properties = FxHashMap::with_capacity_and_hasher(keys.len(), FxBuildHasher);
    for (key, order) in keys.into_iter().zip(0..) {
        let property = own(object, &key).filter(is_plain_property);
        let Some(value) = property.and_then(|property| property.value().cloned()) else {
            return Ok(None);
        };
        properties.insert(key, StoredProperty { order, value });
    }
    Ok(Some(Store::Properties {
        next_order: properties.len() as u64,
        properties,
    }))
}

/// The fast path for `Object.hasOwn(object, key)`.
fn object_has_own(_: &JsValue, args: &[JsValue], context: &mut Context) -> Handled {
    has_own(args.get_or_undefined(0), args.get_or_undefined(1), context)
}

/// The fast path for `object.hasOwnProperty(key)`.
fn has_own_property(this: &JsValue, args: &[JsValue], context: &mut Context) -> Handled {
    has_own(this, args.get_or_undefined(0), context)
}

/// Answers from the store whether a hollow dictionary has `key`. A hollow array is settled instead.
fn has_own(object: &JsValue, key: &JsValue, context: &mut Context) -> Handled {
    let Some(object) = object.as_object() else {
        return Ok(None);
    };
    // Converting an object to a key would run the program's code, so that is left to Boa.
    if key.is_object() {
        settle(&object, context);
        return Ok(None);
    }
    let key = key.to_property_key(context)?;
    let is_wanted = |hollow: &Hollow| hollow.owner == object;
    let answer = serve_or_settle(is_wanted, context, |hollow| match hollow.store {
        Store::Properties { .. } => Some(hollow.stored(&key).is_some()),
        Store::Items(_) => None,
    });
    Ok(answer.map(JsValue::from))
}

/// Returns the proxy's target and the property's key, which are the first two arguments of a trap.
fn target_and_key(args: &[JsValue], context: &mut Context) -> JsResult<(JsObject, PropertyKey)> {
    let target = args.get_or_undefined(0).to_object(context)?;
    let key = args.get_or_undefined(1).to_property_key(context)?;
    Ok((target, key))
}

/// Implements the trap `get(target, key, receiver)`.
fn get_trap(_: &JsValue, args: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    let (target, key) = target_and_key(args, context)?;
    let is_wanted = |hollow: &Hollow| hollow.target == target;
    if let Some(value) = serve_or_settle(is_wanted, context, |hollow| hollow.get(&key)) {
        return Ok(value);
    }
    // The object is settled now, so reading it again does not come back to this trap.
    let receiver = args.get_or_undefined(2).to_object(context)?;
    receiver.get(key, context)
}

/// Implements the trap `set(target, key, value, receiver)`, which returns whether it succeeded.
fn set_trap(_: &JsValue, args: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    let (target, key) = target_and_key(args, context)?;
    let value = args.get_or_undefined(2);
    let receiver = args.get_or_undefined(3).to_object(context)?;
    let is_wanted = |hollow: &Hollow| hollow.target == target;
    let served = serve_or_settle(is_wanted, context, |hollow| {
        // An assignment to an object that only inherits from the hollow one is not for the store.
        if hollow.owner != receiver {
            return None;
        }
        hollow.set(&key, value)
    });
    if served.is_some() {
        return Ok(true.into());
    }
    let throw_on_failure = false;
    let succeeded = receiver.set(key, value.clone(), throw_on_failure, context)?;
    Ok(succeeded.into())
}

/// Implements the trap `has(target, key)`, for the `in` operator. This never settles the object.
fn has_trap(_: &JsValue, args: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    let (target, key) = target_and_key(args, context)?;
    let hollows = state::<Hollows>(context);
    let mut active = hollows.active.borrow_mut();
    if let Some(hollow) = active.iter_mut().find(|hollow| hollow.target == target) {
        hollow.sync_with_length();
        if hollow.stored(&key).is_some() {
            return Ok(true.into());
        }
    }
    drop(active);
    Ok(target.has_property(key, context)?.into())
}
