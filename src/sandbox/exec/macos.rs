//! `matrix exec` on macOS.

use anyhow::anyhow;

use super::{ExecRequest, Notify};
use crate::model::confinement::Confinement;
use crate::sandbox::audit_file::AuditFile;
use crate::sandbox::refusal::Refusal;
use crate::sandbox::{seatbelt, shell_status};

pub fn run(
    confinement: &Confinement,
    request: &ExecRequest,
    audit_file: &mut AuditFile,
    _: Notify,
) -> Result<u8, Refusal> {
    if audit_file.is_wanted() || request.explain {
        return Err(anyhow!(
            "--audit and --explain need Linux: Seatbelt reports only to the system's log"
        )
        .into());
    }
    let status = seatbelt::run(confinement, &request.command);
    status.map(shell_status).map_err(|error| error.downcast().unwrap_or_else(Refusal::Other))
}
