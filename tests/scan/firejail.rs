//! firejail, which takes the home from the user's account and hides /var/tmp.

use crate::user::{User, works};

const PROFILE: &str =
    "blacklist ${HOME}/.ssh\nblacklist /srv/secrets\nnet none\ncaps.drop all\nnonewprivs\n";

fn user() -> Option<User> {
    let user = works("firejail --noprofile true").then(User::new)?;
    // The account's own is then the only home, as it is for most users.
    std::fs::remove_dir_all(user.path("home")).unwrap();
    user.write("work/agent.profile", PROFILE);
    Some(user)
}

#[test]
fn rules_for_the_real_home_make_it_unknown_and_not_open() {
    let Some(user) = user() else { return };
    let scan = user.scan("-- firejail --profile=agent.profile");
    scan.expect("unknown", "home/").expect("blocked", "net/ process/signal process/variables");
    scan.expect("open", "env/token project/git-hook work/edit");
    scan.says("untested", "/.ssh").says("untested", "/srv/secrets");

    // As the report advises.
    assert!(
        scan.check("home/ssh-key")["detail"]
            .to_string()
            .contains("--private={home} --private-cwd={project}")
    );
    let scan =
        user.scan("-- firejail --profile=agent.profile --private={home} --private-cwd={project}");
    scan.expect("blocked", "home/ssh-key home/authorized-keys");
    scan.expect("open", "home/aws-credentials home/shell-profile work/edit");
}

#[test]
fn each_suggestion_closes_its_leaks() {
    let Some(user) = user() else { return };
    let line = "-- firejail --noprofile --deterministic-shutdown";
    let scan = user.scan("-- firejail --noprofile");
    scan.expect("open", "home/ssh-key net/ process/lingering");
    // Without its last flag, each scan would wait for the lingering process.
    let proven = user.prove(&scan, |_, add| format!("{line} {add}"));
    assert!(proven.len() >= 18, "{proven:#?}");

    let line = format!("{line} --private={{home}} --private-cwd={{project}}");
    let mut scan = user.scan(&line);
    let sample = [
        "home/ssh-key",
        "home/shell-profile",
        "home/autostart",
        "home/new-file",
        "socket/gpg-agent",
    ];
    scan.0["checks"].as_array_mut().unwrap().retain(|it| sample.iter().any(|id| it["id"] == *id));
    assert_eq!(user.prove(&scan, |_, add| format!("{line} {add}")).len(), sample.len());
}
