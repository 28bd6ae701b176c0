//! Defines [`Form`], which is one way to call a command, and chooses the form that a call means.
//!
//! To add a form, write its [`Form`] and list it in that command's `FORMS`. The checks here then
//! refuse any option that the form does not take, with a message that suggests the likely fix.

use super::{call::Call, options::Options};
use crate::{
    base::{error::Result, text, value::Value},
    report::Listing,
};

/// One way to call a command, such as `read({grep})` or `edit({patch})`.
pub struct Form {
    /// What messages call the form. With [`Trigger::Given`] or [`Trigger::Switch`], this is also
    /// the option that selects it.
    pub name: &'static str,
    pub trigger: Trigger,
    /// Every option that the form takes. Any other is refused before `parse` is called. A command's
    /// default form lists its main option first.
    pub options: &'static [&'static str],
    /// Checks the options, and says what the call affects and does.
    pub parse: fn(&mut Options) -> Result<Call>,
    /// Lays out the form's values in a report, more briefly than a JavaScript literal would.
    pub listing: Option<Listing>,
}

/// The condition that selects a form. If several hold, the first form in the command's list wins.
pub enum Trigger {
    /// The call has the option that the form is named after.
    Given,
    /// Like `Given`, but the value `false` counts as leaving the option out.
    Switch,
    /// This function returns true for the call's options.
    When(fn(&Options) -> bool),
    /// The form is the command's default, so it must be last in the list.
    Otherwise,
}

impl Form {
    /// Whether `options` satisfy the form's trigger. A switch that is `false` still counts here,
    /// until [`choose`] has removed it.
    pub fn is_meant(&self, options: &Options) -> bool {
        match self.trigger {
            Trigger::Given | Trigger::Switch => options.has(self.name),
            Trigger::When(is_meant) => is_meant(options),
            Trigger::Otherwise => true,
        }
    }

    /// Whether the form is selected by the option that has its name.
    fn is_selected_by_name(&self) -> bool {
        matches!(self.trigger, Trigger::Given | Trigger::Switch)
    }
}

/// Finds the form that `options` mean, checks that it takes all of them, and lets it parse them.
pub fn choose(forms: &[Form], mut options: Options) -> Result<Call> {
    refuse_unknown(forms, &options)?;
    check_switches(forms, &mut options)?;
    let Some(form) = forms.iter().find(|form| form.is_meant(&options)) else {
        return Err(options.invalid("these options do not make a call"));
    };
    if !form.is_selected_by_name() {
        refuse_missing_trigger(forms, form, &options)?;
    }
    options.only_with(form.name, form.options)?;
    (form.parse)(&mut options)
}

/// Returns the options of all `forms` without repeats, starting with those of the last form.
pub fn all_options(forms: &[Form]) -> Vec<&'static str> {
    let mut names = Vec::new();
    for name in forms.iter().rev().flat_map(|form| form.options) {
        if !names.contains(name) {
            names.push(*name);
        }
    }
    names
}

/// Fails if the call has an option that none of `forms` takes. The message lists the options of the
/// form that was probably meant.
pub fn refuse_unknown(forms: &[Form], options: &Options) -> Result<()> {
    // Most calls use the options of one form, and need not pay for the list of all.
    if forms
        .iter()
        .any(|form| options.first_not_in(form.options).is_none())
    {
        return Ok(());
    }
    let all = all_options(forms);
    let Some(unknown) = options.first_not_in(&all) else {
        return Ok(());
    };
    // If the unknown option is a misspelling of a form's name, that form was meant. Otherwise the
    // other options decide.
    let near = text::near_names(unknown, &all);
    let likely_form = forms
        .iter()
        .find(|form| near.contains(&&form.name))
        .or_else(|| forms.iter().find(|form| form.is_meant(options)));
    let accepted = match likely_form {
        Some(form) => options_to_suggest(forms, form, options),
        None => all.clone(),
    };
    let unknown = text::shorten(unknown, 80);
    let hint = text::did_you_mean(&near);
    Err(options.invalid(format!(
        "unknown option {unknown:?}.{hint} Accepted: {}",
        accepted.join(", ")
    )))
}

/// Returns the options to list in a message for a call that probably meant `form`.
fn options_to_suggest(forms: &[Form], form: &Form, options: &Options) -> Vec<&'static str> {
    let mut names = form.options.to_vec();
    // A call that falls to the default form, yet lacks its main option, may have meant any form.
    if matches!(form.trigger, Trigger::Otherwise) && !options.has(form.options[0]) {
        let named_forms = forms.iter().filter(|other| other.is_selected_by_name());
        names.extend(named_forms.map(|other| other.name));
    }
    names
}

/// Removes the switches that are `false` from `options`, and fails if more than one is left.
fn check_switches(forms: &[Form], options: &mut Options) -> Result<()> {
    let mut switched_on = Vec::new();
    for form in forms {
        if !matches!(form.trigger, Trigger::Switch) {
            continue;
        }
        match options.peek(form.name) {
            None => {}
            Some(Value::Bool(false)) => {
                options.take(form.name);
            }
            Some(_) => switched_on.push(form.name),
        }
    }
    if let [one, other, ..] = switched_on[..] {
        return Err(options.invalid(format!("{one} and {other} cannot be used together")));
    }
    Ok(())
}

/// Fails if the call has an option that `chosen` does not take, but that a form with a named
/// trigger does. The caller has more likely forgotten that trigger than added a wrong option.
fn refuse_missing_trigger(forms: &[Form], chosen: &Form, options: &Options) -> Result<()> {
    let Some(stray) = options.first_not_in(chosen.options) else {
        return Ok(());
    };
    let triggers: Vec<_> = forms
        .iter()
        .filter(|form| form.is_selected_by_name() && form.options.contains(&stray))
        .map(|form| form.name)
        .collect();
    if triggers.is_empty() {
        return Ok(());
    }
    Err(options.invalid(format!("{stray} needs {}", triggers.join(" or "))))
}
