//! What all the files of an area declare.

use std::{
    collections::BTreeMap,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use super::document::{declarations_in, is_markdown, is_minified};
use crate::{
    base::{
        error::{Result, fail},
        limits::MAX_ENTRIES,
        sync::lock,
    },
    search::{
        files::{
            area::{Area, Gap},
            content::{Content, Visited},
        },
        syntax::{declarations::Declaration, language::Language},
    },
};

/// By name. A file in no known language has `None`.
pub fn outlines(area: &Area<'_>) -> Result<BTreeMap<String, Option<Vec<Declaration>>>> {
    let (outlines, count) = (Mutex::new(BTreeMap::new()), AtomicUsize::new(0));
    area.visit(|| {
        let (mut buffer, outlines, count) = (Vec::new(), &outlines, &count);
        move |file: Visited<'_>| {
            if Language::of(file.path).is_none() && !is_markdown(file.path) {
                lock(outlines).insert(file.name(), None);
                return Ok(());
            }
            let declarations = match file.content(&mut buffer)? {
                Content::Text(text) if is_minified(&text) && !is_markdown(file.path) => Err(Gap::Minified),
                Content::Text(text) => declarations_in(file.path, &text, area.files).ok_or(Gap::TooLarge),
                Content::Stream(_) => Err(Gap::TooLarge),
                Content::None => return Ok(()),
            };
            match declarations {
                Ok(found) if count.fetch_add(found.len(), Relaxed) + found.len() > MAX_ENTRIES => {
                    fail!(
                        TooLarge,
                        "there are more than {MAX_ENTRIES} declarations. Take the outline of a smaller folder"
                    )
                }
                Ok(found) => _ = lock(outlines).insert(file.name(), Some(found)),
                Err(gap) => _ = file.leave_out(gap),
            }
            area.files.deadline.check()
        }
    })?;
    Ok(std::mem::take(&mut *lock(&outlines)))
}
