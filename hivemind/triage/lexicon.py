"""Words that mean the same for triage. A rare word gets the weight that its whole group has earned in training."""

from __future__ import annotations

STEM = 7  # letters. Cutting words short joins their forms, forgives late typos and often spans related languages.

_DEMANDING = {
    "design": """architect design redesign rearchitect overhaul strategy blueprint migrate migration rewrite modernise
        decompose devise formulate rework rethink restructure untangle decouple invent novel plan спроектируй
        архитектура разработай entwirf diseña conçois arquitectura zaprojektuj progetta 设计 架构 迁移 重构 方案 設計
        移行 설계""",
    "scale": """distributed scale scalable scaling shard shards sharded sharding replica failover cluster region regions
        million millions billion billions throughput latency p99 petabyte tb terabytes tenant tenants tenancy monolith
        microservices consensus raft paxos quorum partition downtime availability qps rps production prod fleet
        pipeline streaming realtime backpressure idempotent consistency outage enterprise multi global nodes ledger
        exactly backfill saga sourcing legacy offline traffic datacenter распределённый verteilt 分布 分散 高可""",
    "concurrency": """race races deadlock livelock concurrent atomic atomics lock locks locking mutex threads threaded
        multithreaded contention linearizable ordering starvation parallel isolation transactions reentrancy lease
        interleaving skew deterministic гонка 并发 死锁 一致""",
    "elusive": """intermittent sporadic randomly occasionally sometimes rarely flaky nondeterministic corrupt leak leaks
        leaking spikes drift drifts diverges hangs stalls mysterious silently subtle cause causes investigate diagnose
        hypothesis ruled tried despite unexplained heisenbug collapses disappears loses lost segfault stale причину
        ursache causa 排查 原因""",
    "proof": """prove proof proofs provably derive derivation rigorous theorem lemma invariant formal formally justify
        counterexample bound bounds bounded optimal converge asymptotic characterise correctness soundness guarantee
        undecidable determine argue verify докажите докажи beweise demuestra démontrer 证明 推导 証明""",
    "mathematics": """integers polynomial primes modulo finite infinite manifold topology homology stochastic markov
        martingale lagrangian hamiltonian convex lattice isomorphic banach hilbert frac mathbb infty leq geq cdot
        vertices vertex permutation subsequence subarrays tangent circumcircle equilibrium estimator posterior variance
        bayesian differential pde quantum relativistic combinatorial reals distinct constraints maximise minimise
        nonlinear spectral gradients jacobian numerical integrator curvature holomorphic algebraic abelian conjecture
        uniformly arbitrary satisfy suppose let theory sparse causal""",
    "systems": """compiler interpreter emulator kernel allocator bootloader engine scheduler jit bytecode simd avx avx2
        cuda gpu gpus shader webgl webgpu vulkan opengl wasm webassembly fpga firmware driver filesystem protocol solver
        raytracer tracer renderer physics simulation collision procedural multiplayer netcode crdt mvcc wal collector
        inference transformer reinforcement diffusion kalman cryptographic encryption zk assembly runtime hypervisor
        platform system heuristic algorithm autograd pathfinding quantization backtest trading 3d mesh voxel fluid slam
        smt sat ast debugger checker codec compression optimizer planner sandbox ebpf numa llvm risc dma neural
        volumetric terrain adaptive incremental hierarchical autonomous collaborative движок алгоритм система 系统 引擎
        算法""",
    "whole": """entire whole complete full fully codebase monorepo across everything everywhere throughout scratch
        comprehensive thorough exhaustive depth advanced sophisticated complex robust professional grade modules
        services layers realistic polished clone полный completo vollständig 完整 全体""",
    "weighs": """tradeoffs trade offs weigh evaluate assess critique analyse analyze analysis audit threat risks
        rollback rollout phased propose vulnerabilities attack adversarial failure failures recovery rank compatibility
        проанализируй предложи 分析 权衡""",
}

_OTHER = {
    "asks": "what what's whats how which who when where is are does do can could would please",
    "demands": """must ensure support supports supporting handle handles handling including include includes without
        requirements require preserving keeping while within respects survive survives never needs plus 要求 支持""",
    "speed": "optimise faster fastest performance efficient bottleneck profile speedup fps slow slower 优化 性能",
    "explains": """explain explanation describe why difference differ compare comparison versus vs pros cons discuss
        understand walk overview teach concept intuition works work example examples analogy confused advantages
        benefits impact affect influence factors implications basics eli5 explica explique erkläre erklär объясни
        поясни почему разница отличается warum pourquoi porque unterschied diferencia différence spiegami wyjaśnij
        funciona funktioniert ejemplo exemplo exemple beispiel пример 解释 区别 为什 説明 違い なぜ 설명 차이""",
    "advises": """tips advice advise recommend suggest ideas ways best better practices approach options should choose
        improve help guide steps step tutorial brainstorm feedback review troubleshoot setup configure""",
    "writing": """essay story poem letter email blog article speech post outline draft compose craft dialogue itinerary
        recipe lesson pretend imagine roleplay persuasive creative scene paragraphs readme documentation lyrics act""",
    "treats": """summarise summary tldr translate proofread paraphrase rephrase shorten extract classify categorize
        reformat correct traduce traduis übersetze переведи""",
    "program": """script function class component program endpoint app bot api page form test tests decorator hook
        middleware dockerfile workflow macro query parser cli module playbook scraper crud validate validation
        pagination retry logging upload login dashboard функцию скрипт función função funktion fonction 脚本 函数""",
    "makes": """write create build implement make develop generate code add refactor escribe écris schreibe напиши crea
        crie escreva scrivi erstelle napisz реализуй 实现 実装""",
    "fault": """error exception fails failing failed bug fix broken wrong crash crashes debug traceback undefined panic
        doesn't doesnt isn't won't wont throws issue problem warning ошибка fehler erreur erro 报错""",
    "small": """liner oneliner syntax command flag shortcut word sentence typo typos spelling spell stand stands mean
        means default abbreviation acronym name keyword operator symbol formula regex remind forgot called synonym
        capital plural команда comando befehl commande 命令""",
    "plays down": "just only quick quickly simple briefly short anyway tiny small basic",
    "chore": """rename print prints list lists show shows display count counts delete deletes remove removes copy copies
        move convert sort sorts replace set sets get gets check find finds search change changes bump run open install
        uninstall kill append strip trim reverse round format capitalize uppercase lowercase output outputs define
        label pick select give tell split join comment undo swap compress unzip locate saves""",
    "thing": """file files directory folder folders subdirectories line lines string column columns variable version
        port date number extension permissions size current path character value array key branch commit txt
        recursively owner title named hidden empty home archivo datei fichier файл""",
    "utility": """git grep sed awk tar curl ssh chmod ls vim tmux pip npm bash shell kubectl jq rsync css excel cron
        powershell apt brew conda cargo markdown latex""",
}

DEMANDING = frozenset(_DEMANDING)
GROUP_OF = {word[:STEM]: group for group, words in {**_DEMANDING, **_OTHER}.items() for word in words.split()}

# A prompt of these alone says nothing about its task: "yes, do it".
_FILLER = """yes yeah yep no nope ok okay sure fine good great right thanks thank you please pls do it that this one so
    go ahead on continue proceed carry keep going try again retry more next and then now the rest same all of them both
    sounds looks lgtm let's lets hmm what about why how really y n да давай нет продолжай ja weiter mach sí si hazlo
    sigue oui vas sim 好 好的 继续 はい 네"""
FILLER = frozenset(word[:STEM] for word in _FILLER.split())

# A short prompt with one of these leans on the conversation: "now make it faster".
BACKWARD = frozenset(("it", "that", "those", "them", "again", "instead", "also", "still", "now", "yes", "ok", "too"))
