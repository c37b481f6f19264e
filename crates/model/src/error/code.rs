//! The error codes that programs see in `--json` output, and the exit status that goes with each.

/// What kind of failure it is. The values are the command's exit statuses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Refused = 1,
    BadInput = 2,
    CannotTell = 3,
    Broken = 4,
}

macro_rules! error_codes {
    ($($class:ident: [$($(#[$spelling:meta])* $code:ident,)+])+) => {
        /// Printed in kebab case. Where one printed code has two exit statuses, it has two variants.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
        #[strum(serialize_all = "kebab-case")]
        pub enum ErrorCode {
            $($($(#[$spelling])* $code,)+)+
        }

        impl ErrorCode {
            pub fn class(self) -> Class {
                match self {
                    $($(Self::$code)|+ => Class::$class,)+
                }
            }
        }
    };
}

error_codes! {
    Refused: [
        AlreadyClaimed, AlreadyInitialised, AlreadyRead, BeforeFailed, BlockedForever, ClaimSuperseded,
        CommitMoved, CommitUnseen, CopiedWorktree, EngineInUse, FolderTaken, Forced, InUse, KeyLocked, LandsByPr,
        LedgerOnRemote, NeedsPerson, NoPublicKey, NoReview, NoSubmission, NotAllowed, NotAnAgent, NotApproved,
        NotConfirmed, NotReady, NotYou, NotYours, OperatorOnly, OrderMoved, OwnReview, ProofUsed,
        QuestionChanged, RemoteMoved, RemoteTaken, RepeatedEvent, Revoked, SelfOrdered, ThenRan, Undelivered,
        UnreviewedWork, WrongLedger, WrongRoot, WrongState,
        #[strum(serialize = "still-queued")] OutboxNotEmpty,
        #[strum(serialize = "bad-blocker")] BlockerClosed,
    ]
    BadInput: [
        AfterCycle, AmbiguousId, BadAddress, BadAttachment, BadBackup, BadBaseline, BadBlocker,
        BadCertificates, BadCommit, BadDuration, BadEngine, BadEnginesFile, BadFolder, BadId,
        BadIdempotencyKey, BadKey, BadLog, BadName, BadOrder, BadPath, BadPlan, BadPolicy, BadRange,
        BadRemote, BadRoot, BadRounds, BadSealed, BadSecret, BadSettings, BadUrl, EmptyMessage, ExposedBackup,
        HashCollision, IdempotencyConflict, KeyTaken, MissingFile, MissingInput, NameTaken, NoActor, NoLedger,
        NoOrder, NoReason, NoRemote, NoRepository, NoSchema, NoSecret, NoTarget, NoTrials, NoWorkingTree,
        NotEmpty, NotText, SecretFound, TooLarge, UnknownCommit, UnknownEngine, UnknownId, UnknownName,
        UnknownPolicy, UnknownRevision, UnknownState, UnreadableFile, UnwritableFile, Usage, WrongKind,
        #[strum(serialize = "not-allowed")] ActionNotAllowed,
        #[strum(serialize = "own-review")] ReviewerIsWorker,
    ]
    CannotTell: [
        CheckoutBusy, CommitMissing, Contended, GateCannotTell, Joining, KeyReplaced, LedgerMoved,
        MergeFailed, MissingProgram, NeedsOperator, NeedsUpgrade, NoBase, NoGateKey, NoMergeBase, NoNotaryKey,
        NoSandbox, NoTests, NoTestsRan, NoTranscripts, NoVerdict, Offline, OutboxFull, Queued, RemoteUnknown,
        SealedMissing, SetupFailed, StillQueued, TargetMoved, TargetUnpushed, TestsMoved, Unconfirmed,
        Unreachable, WatchFailed,
        #[strum(serialize = "no-target")] TargetMissing,
        #[strum(serialize = "order-moved")] OrderMovedDuringVerdict,
    ]
    Broken: [
        BadRecord, CannotListen, DrillFailed, GitFailed, IndexCorrupt, IndexFailed, Io, KeyMissing,
        LedgerDamaged, LedgerLocked, LedgerTooNew, McpFailed, NoHome, NoRandomness, OutputFailed, PushRefused,
        RemoteDenied, RemoteRewound, RemoteRewritten, RepositoryMoved, SigningFailed, WorktreeFailed,
        #[strum(serialize = "bad-path")] PathNotStorable,
        #[strum(serialize = "bad-remote")] RemoteSettingDamaged,
    ]
}

impl serde::Serialize for ErrorCode {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.into())
    }
}
