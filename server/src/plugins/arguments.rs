//! Gives a routine its arguments in the form that its parameters accept.

use std::collections::BTreeMap;

use alchemist_abi as abi;

use super::description::{Parameter, Type};
use super::job::{ArrayRef, Job};
use crate::error::{Kind, Result};
use crate::layout::{Conversion, Target};
use crate::store::{Access, Array, Dtype, Handle};
use crate::wire::{Argument, ArrayArgument, Value};

impl Job<'_> {
    /// Collective. The arguments' names and types have been checked.
    pub fn take_arguments(
        &mut self,
        parameters: &[Parameter],
        mut arguments: BTreeMap<String, Argument<Handle>>,
    ) -> Result<()> {
        for parameter in parameters {
            let given = arguments.remove(&parameter.name);
            if let (Type::Path, Some(paths)) = (parameter.value_type, &given) {
                self.check_paths(paths)?;
            }
            let value = given.map(|value| value.map(&mut |array| self.prepare(parameter, array)));
            let value = (parameter.value_type, value.transpose()?.map(terminated));
            self.holdings
                .arguments
                .insert(parameter.name.clone(), value);
        }
        Ok(())
    }

    fn check_paths(&self, value: &Argument<Handle>) -> Result<()> {
        match value {
            Value::List(items) => items.iter().try_for_each(|item| self.check_paths(item)),
            Value::String(path) => {
                ensure!(
                    !path.contains('\0'),
                    Input,
                    "the path {path:?} has a zero byte"
                );
                self.store
                    .folders
                    .resolve(path.as_ref(), Access::Read)
                    .map(drop)
            }
            _ => unreachable!("the coordinator checked"),
        }
    }

    /// Collective. Gives an array the element type, storage and orientation that its parameter accepts.
    fn prepare(
        &mut self,
        parameter: &Parameter,
        argument: ArrayArgument<Handle>,
    ) -> Result<ArrayArgument<ArrayRef>> {
        let mut array = Array::clone(&*self.store.array(argument.id)?);
        let (name, title, ndim) = (&parameter.name, self.title, array.shape.dimensions().len());
        let transposed = argument.transposed && ndim > 1;
        ensure!(
            !transposed || ndim == 2,
            Input,
            "'{name}' of {title} is transposed, so it must have 2 dimensions, not {ndim}"
        );
        let dtype = (!parameter.dtypes.contains(&array.dtype)).then_some(Dtype::Float64);
        if dtype.is_some_and(|dtype| !parameter.dtypes.contains(&dtype)) {
            let accepted: Vec<_> = parameter.dtypes.iter().map(Dtype::to_string).collect();
            return Err(error!(
                Input,
                "'{name}' of {title} must hold {}, not {}",
                accepted.join(" or "),
                array.dtype
            ));
        }
        let transpose = transposed && !parameter.takes_transposed;
        let sparse = if array.is_sparse() {
            parameter.sparse
        } else {
            !parameter.dense
        };
        let fills = array.is_sparse() && !sparse;
        if transpose || dtype.is_some() || sparse != array.is_sparse() {
            let how = Conversion {
                dtype,
                transpose,
                copy: false,
                sparse,
            };
            let converted = self.convert(array, &Target::Rows(None), how, false);
            array = converted.map_err(|cause| match cause.kind {
                Kind::Memory if fills => error!(
                    Memory,
                    "{title} has no sparse form for '{name}', and a dense copy does not fit: {cause}"
                ),
                _ => cause,
            })?;
        }
        Ok(ArrayArgument {
            id: self.hold(array, abi::ALCHEMIST_ROWS, false),
            transposed: transposed && !transpose,
        })
    }
}

/// Adds the zero byte that C expects after strings and bytes.
fn terminated<A>(value: Value<A>) -> Value<A> {
    match value {
        Value::String(text) => Value::String(text + "\0"),
        Value::Bytes(bytes) => Value::Bytes([bytes, vec![0]].concat()),
        Value::List(items) => Value::List(items.into_iter().map(terminated).collect()),
        other => other,
    }
}
