//! The seal's own files: the list of every hash, and the signature over it.

use anyhow::Result;
use ssh_key::{HashAlg, PublicKey, SshSig};

use super::Findings;
use super::tree::Tree;
use crate::bundle::hashes;
use crate::bundle::json::{Header, parse_versioned};
use crate::lab::evidence::Signers;
use crate::lab::evidence::seal_files::{LIST, METADATA, NAMESPACE, REPORT, SIGNATURE};

/// Who made a signature that holds.
pub struct Signer {
    pub fingerprint: String,
    /// Only from the reader's own list: anyone can make a key.
    pub name: Option<String>,
}

/// Takes the seal's files and the report from the tree.
pub fn check(
    tree: &mut Tree,
    signers: Option<&Signers>,
    findings: &mut Findings,
) -> Result<Option<Signer>> {
    let mut take = |name| findings.readable(name, tree.take(name).map_err(Into::into));
    let (list, signature) = (take(LIST)?, take(SIGNATURE)?);
    let before = findings.problems.len();
    if let Some(list) = list.as_ref().filter(|list| !tree.has_hashes(list)) {
        for (name, what) in hashes::mismatches(LIST, list, &tree.hash_all()?) {
            findings.problem(name, what);
        }
    }
    let metadata = tree.take(METADATA).map(|bytes| [(METADATA.to_owned(), bytes)].into());
    let unaltered = findings.problems.len() == before;
    if unaltered {
        let header = parse_versioned::<Header>(&metadata.unwrap_or_default(), METADATA);
        findings.readable(METADATA, header)?;
    }
    tree.names.retain(|name| !name.starts_with(REPORT));

    let Some((list, signature)) = list.zip(signature) else { return Ok(None) };
    let signed_by = |signature: SshSig| {
        let key = PublicKey::from(signature.public_key().clone());
        key.verify(NAMESPACE, &list, &signature).map(|()| key)
    };
    let Ok(key) = SshSig::from_pem(signature).and_then(signed_by) else {
        findings.problem(SIGNATURE, format!("it is no signature of this {LIST}"));
        return Ok(None);
    };
    let fingerprint = key.fingerprint(HashAlg::Sha256).to_string();
    let name = signers.and_then(|signers| signers.name_of(&key)).map(str::to_owned);
    if signers.is_some() && name.is_none() {
        findings
            .problem(SIGNATURE, format!("wrong signer: --signers does not allow {fingerprint}"));
    }
    Ok(unaltered.then_some(Signer { fingerprint, name }))
}
