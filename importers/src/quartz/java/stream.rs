//! Java's serialization stream, read into a tree of bounded depth and size.
//!
//! A stream is a graph. A reference to a finished object shares it, and counts towards the bounds as a copy would, so
//! whoever walks the tree needs no bounds of its own. A reference to an object from within itself is [`Value::Opaque`].

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::{Number, Value as Json};

pub(super) const MAGIC: [u8; 2] = [0xac, 0xed];
const VERSION: [u8; 2] = [0, 5];
const FIRST_HANDLE: usize = 0x7e_0000;

const NULL: u8 = 0x70;
const REFERENCE: u8 = 0x71;
const CLASS_DESCRIPTION: u8 = 0x72;
const OBJECT: u8 = 0x73;
const STRING: u8 = 0x74;
const ARRAY: u8 = 0x75;
const CLASS: u8 = 0x76;
const BLOCK: u8 = 0x77;
const END_OF_BLOCKS: u8 = 0x78;
const LONG_BLOCK: u8 = 0x7a;
const LONG_STRING: u8 = 0x7c;
const PROXY_DESCRIPTION: u8 = 0x7d;
const ENUM: u8 = 0x7e;

const HAS_WRITE_METHOD: u8 = 1;
const IS_EXTERNALIZABLE: u8 = 4;

/// Both are well above what a payload may have.
const MAX_DEPTH: usize = 128;
const MAX_SIZE: usize = 16 << 20;
/// What a value counts for, beside its bytes.
const VALUE_SIZE: usize = 64;

#[derive(Clone)]
pub(super) enum Value {
    Null,
    /// A number, a boolean or a character.
    Primitive(Json),
    /// A string, or the name of an enum's constant.
    Text(Rc<str>),
    Array(Rc<[Value]>),
    Object(Rc<Object>),
    Description(Rc<Class>),
    /// What JSON has no form for, such as a cycle, a class, NaN or half of a surrogate pair.
    Opaque,
}

pub(super) struct Class {
    name: String,
    flags: u8,
    /// Each with the letter of its type.
    fields: Vec<(u8, String)>,
    parent: Option<Rc<Class>>,
}

pub(super) struct Object {
    pub(super) class: String,
    /// Inherited ones too.
    pub(super) fields: BTreeMap<String, Value>,
    /// For each of its classes that has a `writeObject`, from the base class down.
    pub(super) written: Vec<Written>,
}

/// What a class has written beside its fields.
#[derive(Default)]
pub(super) struct Written {
    pub(super) bytes: Vec<u8>,
    pub(super) objects: Vec<Value>,
}

impl Value {
    /// The first value of a stream. `None` if that is damaged, or beyond the bounds.
    pub(super) fn read(blob: &[u8]) -> Option<Self> {
        let rest = blob.strip_prefix(&MAGIC)?.strip_prefix(&VERSION)?;
        Reader { rest, handles: Vec::new(), size: 0, depth: 0, deepest: 0 }.value()
    }

    pub(super) fn object(&self) -> Option<&Object> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    pub(super) fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub(super) fn primitive(&self) -> Option<&Json> {
        if let Self::Primitive(json) = self { Some(json) } else { None }
    }
}

/// What a reference leads to.
#[derive(Clone)]
struct Known {
    value: Value,
    size: usize,
    height: usize,
}

struct Reader<'a> {
    rest: &'a [u8],
    handles: Vec<Known>,
    size: usize,
    depth: usize,
    /// Within the value that is being read.
    deepest: usize,
}

impl<'a> Reader<'a> {
    fn value(&mut self) -> Option<Value> {
        match self.byte()? {
            NULL => self.grow(VALUE_SIZE, 0).map(|()| Value::Null),
            REFERENCE => {
                let handle = self.length::<4>()?.checked_sub(FIRST_HANDLE)?;
                let Known { value, size, height } = self.handles.get(handle)?.clone();
                self.grow(size, height).map(|()| value)
            }
            tag => {
                let (size, deepest) = (self.size, std::mem::take(&mut self.deepest));
                self.grow(VALUE_SIZE, 1)?;
                self.depth += 1;
                let (handle, value) = self.new_value(tag)?;
                self.depth -= 1;
                let (size, height) = (self.size - size, self.deepest - self.depth);
                self.handles[handle] = Known { value: value.clone(), size, height };
                self.deepest = self.deepest.max(deepest);
                Some(value)
            }
        }
    }

    /// With its handle, which comes after those of its class and before those of its parts.
    fn new_value(&mut self, tag: u8) -> Option<(usize, Value)> {
        let class = if [OBJECT, ARRAY, CLASS, ENUM].contains(&tag) { self.class()? } else { None };
        let handle = self.handles.len();
        self.handles.push(Known { value: Value::Opaque, size: VALUE_SIZE, height: 0 });
        let value = match tag {
            STRING => self.text::<2>()?,
            LONG_STRING => self.text::<8>()?,
            CLASS => Value::Opaque,
            ENUM => self.value()?,
            ARRAY => {
                let kind = *class?.name.as_bytes().get(1)?;
                Value::Array((0..self.length::<4>()?).map(|_| self.field(kind)).collect::<Option<_>>()?)
            }
            OBJECT => {
                let class = class?;
                let mut object = Object { class: class.name.clone(), fields: BTreeMap::new(), written: Vec::new() };
                self.fill(&mut object, &class)?;
                Value::Object(object.into())
            }
            CLASS_DESCRIPTION => Value::Description(self.description()?.into()),
            PROXY_DESCRIPTION => {
                (0..self.length::<4>()?).try_for_each(|_interface| self.name().map(drop))?;
                self.written()?;
                Value::Description(self.class()??)
            }
            _ => return None,
        };
        Some((handle, value))
    }

    /// The inner `None` is the parent of a base class.
    fn class(&mut self) -> Option<Option<Rc<Class>>> {
        match self.value()? {
            Value::Description(class) => Some(Some(class)),
            Value::Null => Some(None),
            _ => None,
        }
    }

    fn description(&mut self) -> Option<Class> {
        let (name, _version, flags) = (self.name()?, self.take(8)?, self.byte()?);
        let mut fields = Vec::new();
        for _ in 0..self.length::<2>()? {
            let kind = self.byte()?;
            fields.push((kind, self.name()?));
            if matches!(kind, b'L' | b'[') {
                let _type_name = self.value()?;
            }
        }
        self.written()?;
        Some(Class { name, flags, fields, parent: self.class()? })
    }

    fn fill(&mut self, object: &mut Object, class: &Class) -> Option<()> {
        if class.flags & IS_EXTERNALIZABLE == 0 {
            let mut lineage = Vec::from_iter(std::iter::successors(Some(class), |class| class.parent.as_deref()));
            while let Some(class) = lineage.pop() {
                for (kind, name) in &class.fields {
                    object.fields.insert(name.clone(), self.field(*kind)?);
                }
                if class.flags & HAS_WRITE_METHOD != 0 {
                    object.written.push(self.written()?);
                }
            }
        } else {
            object.written.push(self.written()?);
        }
        Some(())
    }

    fn written(&mut self) -> Option<Written> {
        let mut written = Written::default();
        loop {
            let length = match *self.rest.first()? {
                END_OF_BLOCKS => return self.byte().map(|_| written),
                BLOCK => self.byte().and_then(|_| self.length::<1>())?,
                LONG_BLOCK => self.byte().and_then(|_| self.length::<4>())?,
                _ => {
                    written.objects.push(self.value()?);
                    continue;
                }
            };
            written.bytes.extend(self.take(length)?);
        }
    }

    fn field(&mut self, kind: u8) -> Option<Value> {
        let json: Option<Json> = match kind {
            b'L' | b'[' => return self.value(),
            b'Z' => Some((self.byte()? != 0).into()),
            b'B' => Some(self.byte()?.cast_signed().into()),
            b'S' => Some(i16::from_be_bytes(self.bytes()?).into()),
            b'I' => Some(i32::from_be_bytes(self.bytes()?).into()),
            b'J' => Some(i64::from_be_bytes(self.bytes()?).into()),
            b'C' => String::from_utf16(&[u16::from_be_bytes(self.bytes()?)]).ok().map(Json::from),
            // By way of its text, so that 0.1 stays 0.1.
            b'F' => Number::from_f64(f32::from_be_bytes(self.bytes()?).to_string().parse().ok()?).map(Json::from),
            b'D' => Number::from_f64(f64::from_be_bytes(self.bytes()?)).map(Json::from),
            _ => return None,
        };
        self.grow(VALUE_SIZE, 0).map(|()| json.map_or(Value::Opaque, Value::Primitive))
    }

    fn name(&mut self) -> Option<String> {
        self.text::<2>()?.text().map(str::to_owned)
    }

    /// Java's modified UTF-8, which encodes each unit of UTF-16 by itself, after a length of `N` bytes.
    fn text<const N: usize>(&mut self) -> Option<Value> {
        let length = self.length::<N>()?;
        let (mut bytes, mut units) = (self.take(length)?.iter().map(|byte| u16::from(*byte)), Vec::new());
        while let Some(first) = bytes.next() {
            let mut more = || bytes.next().filter(|byte| byte & 0xc0 == 0x80).map(|byte| byte & 0x3f);
            units.push(match first {
                ..0x80 => first,
                0xc0..0xe0 => ((first & 0x1f) << 6) | more()?,
                0xe0..0xf0 => ((first & 0x0f) << 12) | (more()? << 6) | more()?,
                _ => return None,
            });
        }
        Some(String::from_utf16(&units).map_or(Value::Opaque, |text| Value::Text(text.into())))
    }

    fn length<const N: usize>(&mut self) -> Option<usize> {
        self.take(N)?.iter().try_fold(0_usize, |sum, byte| sum.checked_mul(256)?.checked_add((*byte).into()))
    }

    fn byte(&mut self) -> Option<u8> {
        self.bytes().map(u8::from_be_bytes)
    }

    fn bytes<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        let taken = self.rest.split_off(..length)?;
        self.grow(length, 0).map(|()| taken)
    }

    fn grow(&mut self, size: usize, height: usize) -> Option<()> {
        (self.size, self.deepest) = (self.size + size, self.deepest.max(self.depth + height));
        (self.size <= MAX_SIZE && self.deepest <= MAX_DEPTH).then_some(())
    }
}

#[cfg(test)]
mod tests;
